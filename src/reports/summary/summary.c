#include "reports/summary/summary.h"

#include <stdarg.h>

#include "reports/rows.h"
#include "reports/summary/facts.h"
#include "reports/text.h"

enum {
    LABEL_COLUMNS = 8,
    /* Of 40, less the opening lines and the closing paragraphs at their longest. */
    SECTION_LINES = 26,
    MOST_KERNEL_LINES = 11,
};

static void append(char **text, const char *format, ...) PRINTF_LIKE(2);
static void append(char **text, const char *format, ...)
{
    char piece[2048], *before = *text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(piece, sizeof piece, format, arguments);
    va_end(arguments);
    *text = must_asprintf("%s%s", before ? before : "", piece);
    free(before);
}

void write_paragraph(FILE *out, const char *label, char *text, int lines)
{
    int indent = *label ? LABEL_COLUMNS : 0;
    size_t room = SCREEN_COLUMNS - indent;
    char *visible = visible_text(text, 4096);
    for (char *line = visible; *line && lines-- > 0; label = "") {
        /* Bytes are never fewer than columns. */
        size_t length = strlen(line);
        char *space = length > room && lines ? memrchr(line, ' ', room + 1) : NULL;
        length = space ? (size_t)(space - line) : length;
        char *next = line + length + (space != NULL);
        while (length && line[length - 1] == ' ')
            length--;
        line[length] = '\0';
        char *fitted = visible_text(line, room);
        fprintf(out, "%-*s%s\n", indent, label, fitted);
        free(fitted);
        line = next;
    }
    free(visible);
    free(text);
}

static void write_opening(FILE *out, const struct facts *facts, const char *const *paths, size_t path_count)
{
    int64_t passes = 0;
    size_t processes = 0, running = 0, devices = 0;
    const struct prof_process *process;
    for (size_t i = 0; (process = prof_trace_process(facts->trace, i)); i++) {
        processes += filter_process(facts->paths.filter, process) && process->pass <= 1;
        passes = MAX(passes, process->pass);
        running += filter_process(facts->paths.filter, process) && process->ended == PROF_RUNNING;
    }
    const char *model = NULL;
    bool models_differ = false;
    VEC_EACH(device, &facts->devices) {
        devices += *device != NULL;
        models_differ |= *device && model && (*device)->model != model;
        model = *device && !model ? (*device)->model : model;
    }

    char *name =
             path_count > 1 ? must_asprintf("%zu traces", path_count) : visible_text(basename(paths[0]), 40),
         *text = NULL;
    append(&text, "%s: %s%s, %s, %s", *name ? name : "traces",
           format_time(prof_trace_duration_ns(facts->trace)).chars, running ? " so far" : "",
           format_plural(processes, "process", "processes").chars,
           format_plural(facts->threads.count, "thread", "threads").chars);
    if (devices)
        append(&text, ", %s, %s, %s", format_plural(devices, "GPU", "GPUs").chars,
               format_plural(facts->streams.count, "stream", "streams").chars,
               format_plural(facts->kernels.launches.count, "launch", "launches").chars);
    append(&text, ", %s", format_plural(facts->ranges, "range", "ranges").chars);
    if (facts->marks)
        append(&text, ", %s", format_plural(facts->marks, "mark", "marks").chars);
    char *second = NULL;
    if (model && !models_differ)
        append(&second, "on %s", model);
    if (passes > 1)
        append(&second, "%sin the first of %d passes", second ? ", " : "", (int)passes);
    write_paragraph(out, "", text, second ? 1 : 2);
    if (second)
        write_paragraph(out, "", second, 1);
    putc('\n', out);
    free(name);
}

static void write_copies(FILE *out, const struct facts *facts)
{
    static const char *const words[][2] = {{"HtoD", "host to device"},   {"DtoH", "device to host"},
                                           {"DtoD", "device to device"}, {"PtoP", "between devices"},
                                           {"HtoH", "host to host"},     {"memset", "memset"}};
    char *text = NULL;
    VEC_EACH(total, &facts->copies) {
        const char *kind = total->kind;
        for (size_t i = 0; i < COUNT_OF(words); i++)
            kind = strcmp(total->kind, words[i][0]) == 0 ? words[i][1] : kind;
        append(&text, "%s%s %s%s, %s in %s", text ? "; " : "", format_count(total->copies.count).chars, kind,
               total->copies.count > 1 && strcmp(kind, "memset") == 0 ? "s" : "",
               format_bytes(total->bytes).chars,
               format_time(if_observed(&total->copies, total->copies.total_ns)).chars);
    }
    if (text)
        write_paragraph(out, "COPIES", text, 2);
}

static void write_calls(FILE *out, const struct call_totals *totals)
{
    struct call_total all = {0};
    const struct call_total *most = NULL;
    VEC_EACH(total, &totals->functions) {
        tally_merge(&all.calls, &total->calls);
        all.errors += total->errors;
        most = total->function && (!most || total->calls.total_ns > most->calls.total_ns) ? total : most;
    }
    if (!most)
        return;
    char *text = NULL;
    append(&text, "%s in %s", format_count(all.calls.count).chars, format_time(all.calls.total_ns).chars);
    if (all.errors)
        append(&text, ", %s failed", format_count(all.errors).chars);
    append(&text, "; most in %.60s: %s in %s", most->function->name, format_count(most->calls.count).chars,
           format_time(most->calls.total_ns).chars);
    if (totals->profiler_ns)
        append(&text, "; the profiler held them a further %s, which ranges include",
               format_time(totals->profiler_ns).chars);
    write_paragraph(out, "CALLS", text, 2);
}

/* Each name once, summed over the processes. */
static char *list_health(const struct facts *facts, bool losses)
{
    VEC(struct prof_health) sums = {0};
    const struct prof_health *row;
    for (size_t i = 0; (row = prof_trace_health(facts->trace, i)); i++) {
        if (row->is_loss != losses || (row->process && !filter_process(facts->paths.filter, row->process)))
            continue;
        size_t at = 0;
        while (at < sums.count && sums.items[at].name != row->name)
            at++;
        struct prof_health *sum = VEC_AT(&sums, at);
        *sum = (struct prof_health){.name = row->name, .count = saturating_add(sum->count, row->count)};
    }
    char *text = NULL;
    VEC_EACH(sum, &sums)
        append(&text, "%s%s %s", text ? ", " : "", format_count(sum->count).chars, sum->name);
    VEC_FREE(&sums);
    return text;
}

/* Returns whether anything was lost. */
static bool write_health(FILE *out, const struct facts *facts)
{
    const struct kernel_totals *kernels = &facts->kernels;
    char *losses = list_health(facts, true), *oddities = list_health(facts, false), *text = NULL;
    append(&text, "%s%s", losses ? "INCOMPLETE: " : "nothing lost", losses ? losses : "");
    if (oddities)
        append(&text, "; %s", oddities);
    if (kernels->launches.count && !has_work(facts->paths.with_no_call))
        append(&text, "; every GPU record has its call");
    if (kernels->samples && kernels->sampled)
        append(&text, "; %s from %s of %s", format_plural(kernels->samples, "PC sample", "PC samples").chars,
               format_count(kernels->sampled).chars,
               format_plural(kernels->launches.count, "launch", "launches").chars);
    else if (kernels->samples)
        append(&text, "; %s, by kernel and not by launch",
               format_plural(kernels->samples, "PC sample", "PC samples").chars);
    else
        append(&text, "; no PC samples: %s", why_no_samples(kernels, facts->trace));
    write_paragraph(out, "HEALTH", text, 4);
    free(oddities);
    free(losses);
    return losses;
}

static void write_next(FILE *out, const struct facts *facts, bool lost, const char *const *paths,
                       size_t path_count)
{
    bool unfinished = false, has_lines = false;
    VEC_EACH(kernel, &facts->kernels.kernels)
        has_lines |= kernel->places.count && kernel->places.items[0]->file;
    const struct prof_process *process;
    for (size_t i = 0; (process = prof_trace_process(facts->trace, i)); i++)
        unfinished |= process->ended != PROF_ENDED_CLEAN;
    const char *report = unfinished                      ? "status"
                         : lost                          ? "health"
                         : facts->kernels.counted        ? "counters"
                         : has_lines                     ? "source"
                         : facts->kernels.samples        ? "stalls"
                         : facts->kernels.launches.count ? "kernels"
                         : facts->ranges                 ? "ranges"
                         : facts->calls.functions.count  ? "api"
                                                         : "spans";
    char *command = must_asprintf("prof-dump %s", report), *arguments = NULL;
    for (size_t i = 0; i < path_count && (!arguments || strlen(arguments) < SCREEN_COLUMNS); i++) {
        char *word = shell_word(paths[i]);
        append(&arguments, " %s", word);
        free(word);
    }
    /* A command that had to be cut or escaped would not do what it seems to. */
    bool fits = arguments && text_columns(arguments) <= strlen(arguments) &&
                strlen(command) + strlen(arguments) <= SCREEN_COLUMNS - LABEL_COLUMNS;
    append(&command, "%s", fits ? arguments : " TRACE");
    write_paragraph(out, "NEXT", command, 1);
    free(arguments);
}

void write_summary(FILE *out, struct prof_trace *trace, struct filter *filter, const char *const *paths,
                   size_t path_count)
{
    struct facts facts;
    facts_gather(&facts, trace, filter);
    write_opening(out, &facts, paths, path_count);

    size_t kernel_count = facts.kernels.kernels.count;
    bool sampled = facts.kernels.samples;
    size_t most = !facts.ranges ? SECTION_LINES - 3 : MOST_KERNEL_LINES + (sampled ? 4 : 0);
    size_t kernel_lines = kernel_count ? MIN(most, 1 + (sampled ? 2 * kernel_count + 3 : kernel_count)) : 0;
    if (facts.ranges) {
        write_range_section(out, &facts, SECTION_LINES - 1 - kernel_lines);
        putc('\n', out);
    } else if (!filter->narrows) {
        write_paragraph(
            out, "RANGES",
            must_strdup("none. If the program has NVTX ranges, run it under prof-run: code that calls NVTX "
                        "before CUDA starts is out of reach of CUDA_INJECTION64_PATH alone."),
            2);
        putc('\n', out);
    }
    if (kernel_count)
        write_kernel_section(out, &facts, kernel_lines);
    write_copies(out, &facts);
    write_calls(out, &facts.calls);
    write_next(out, &facts, write_health(out, &facts), paths, path_count);
    facts_free(&facts);
}
