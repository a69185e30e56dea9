/* libcudart: streams and graphs. */
#include "runtime.h"

cudaError_t cudaStreamCreate(cudaStream_t *pStream)
{
    ENTER(cudaStreamCreate, v3020, pStream);
    RETURN(IN_CONTEXT(cuStreamCreate(pStream, CU_STREAM_DEFAULT)));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    ENTER(cudaStreamCreateWithFlags, v5000, pStream, flags);
    RETURN(IN_CONTEXT(cuStreamCreate(pStream, flags)));
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    ENTER(cudaStreamDestroy, v5050, stream);
    RETURN(IN_CONTEXT(cuStreamDestroy(stream)));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    ENTER(cudaStreamSynchronize, v3020, stream);
    RETURN(IN_CONTEXT(cuStreamSynchronize(stream)));
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    ENTER(cudaStreamBeginCapture, v10000, stream, mode);
    RETURN(IN_CONTEXT(cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode)));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    ENTER(cudaStreamEndCapture, v10000, stream, pGraph);
    RETURN(IN_CONTEXT(cuStreamEndCapture(stream, pGraph)));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph, unsigned long long flags)
{
    ENTER(cudaGraphInstantiate, v12000, pGraphExec, graph, flags);
    RETURN(IN_CONTEXT(cuGraphInstantiateWithFlags(pGraphExec, graph, flags)));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    ENTER(cudaGraphLaunch, v10000, graphExec, stream);
    RETURN(IN_CONTEXT(cuGraphLaunch(graphExec, stream)));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    ENTER(cudaGraphDestroy, v10000, graph);
    RETURN(IN_CONTEXT(cuGraphDestroy(graph)));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec)
{
    ENTER(cudaGraphExecDestroy, v10000, graphExec);
    RETURN(IN_CONTEXT(cuGraphExecDestroy(graphExec)));
}
