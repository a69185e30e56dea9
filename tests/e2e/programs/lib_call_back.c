/* For the middle of a stack: an exported function, and one whose name a strip takes away. */
volatile int calls_made;

__attribute__((noinline)) static void unexported(void (*function)(void))
{
    function(); /* call in unexported */
    calls_made++;
}

void call_back(void (*function)(void))
{
    unexported(function); /* call in call_back */
    calls_made++;
}
