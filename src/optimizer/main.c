// cloister-llvm: compiles the modules that one runtime posts, and ends when there are no more.
#include "optimizer/link.h"
#include <errno.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { IDLE_TICKS = 30, TICK_NANOSECONDS = 100 * 1000 * 1000, SECONDS_PER_JOB = 60 };

static const char triple[] = "x86_64-unknown-linux-gnu";

// The runtime has done the inlining, so only one function is worked on.
static const char passes[] =
    "function(sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,jump-threading,correlated-propagation,"
    "simplifycfg,reassociate,loop-mssa(loop-instsimplify,loop-simplifycfg,licm,loop-rotate,licm,simple-loop-unswitch),"
    "simplifycfg,instcombine<no-verify-fixpoint>,loop(indvars,loop-deletion,loop-unroll-full),sroa,gvn,sccp,"
    "jump-threading,correlated-propagation,dse,loop-mssa(licm),adce,simplifycfg,instcombine<no-verify-fixpoint>,"
    "loop(loop-rotate),loop-vectorize,simplifycfg<switch-to-lookup;no-keep-loops>,slp-vectorizer,vector-combine,"
    "instcombine<no-verify-fixpoint>,loop-unroll<O2>,loop-mssa(licm),loop-sink,instsimplify,div-rem-pairs,simplifycfg)";

// These decode a loop afresh on every trip if a jump in it touches a 32-byte boundary (Intel's JCC erratum).
static bool has_slow_jumps(void)
{
    return __builtin_cpu_is("skylake") || __builtin_cpu_is("skylake-avx512") || __builtin_cpu_is("cascadelake") ||
           __builtin_cpu_is("cooperlake");
}

static LLVMTargetMachineRef start_llvm(void)
{
    // The unwinder needs a frame at every fault, a site for every call, and a stack pointer that stays put.
    const char *options
        [] = { "cloister-llvm",
               "-enable-shrink-wrap=false",
               "-enable-tail-merge=false",
               "-no-x86-call-frame-opt",
               "-disable-constant-hoisting",
               "-enable-implicit-null-checks",
               has_slow_jumps() ? "-x86-branches-within-32B-boundaries=true"
                                : "-x86-branches-within-32B-boundaries=false",
               "-experimental-debug-variable-locations=false" /* there are none to track, at a tenth of the time */ };
    LLVMParseCommandLineOptions(COUNT_OF(options), options, NULL);
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMTargetRef target;
    char *problem;
    if (LLVMGetTargetFromTriple(triple, &target, &problem))
        fatal("%s", problem);
    return LLVMCreateTargetMachine(target, triple, "x86-64-v3", "", LLVMCodeGenLevelDefault, LLVMRelocPIC,
                                   LLVMCodeModelSmall);
}

// Returns what went wrong, or NULL.
static const char *compile(LLVMTargetMachineRef machine, LLVMContextRef context, Mailbox *box)
{
    LLVMModuleRef module;
    LLVMMemoryBufferRef object;
    char *problem = NULL;
    if (LLVMParseIRInContext(context, LLVMCreateMemoryBufferWithMemoryRangeCopy(box->bytes, box->size, ""), &module,
                             &problem) ||
        (CLOISTER_CHECKED && LLVMVerifyModule(module, LLVMReturnStatusAction, &problem)))
        return problem;
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetTarget(module, triple);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMPassBuilderOptionsSetLoopVectorization(options, true);
    LLVMPassBuilderOptionsSetLoopInterleaving(options, true);
    LLVMErrorRef failure = LLVMRunPasses(module, passes, machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (failure)
        return LLVMGetErrorMessage(failure);
    if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &problem, &object))
        return problem;
    const char *outcome =
        link_object((Bytes){ (const uint8_t *)LLVMGetBufferStart(object), LLVMGetBufferSize(object) }, box);
    LLVMDisposeMemoryBuffer(object);
    return outcome;
}

static void answer(LLVMTargetMachineRef machine, Mailbox *box)
{
    PUBLISH(box->state, MAIL_TAKEN);
    alarm(SECONDS_PER_JOB);
    LLVMContextRef context = LLVMContextCreate();
    const char *problem = compile(machine, context, box);
    if (problem)
        snprintf(box->bytes, sizeof box->bytes, "%s", problem);
    PUBLISH(box->state, problem ? MAIL_FAILED : MAIL_DONE);
    LLVMContextDispose(context);
    alarm(0);
}

// The oldest job, or NULL if none has come for a while or the runtime has gone.
static Mailbox *await_job(PostOffice *office)
{
    for (int tick = 0; tick < IDLE_TICKS && (kill(office->client, 0) == 0 || errno != ESRCH); tick++) {
        if (!await_post(&office->posted, TICK_NANOSECONDS))
            continue;
        Mailbox *oldest = NULL;
        for (Mailbox *box = office->boxes; box < office->boxes + MAILBOX_COUNT; box++)
            if (OBSERVE(box->state) == MAIL_POSTED && (!oldest || box->ticket < oldest->ticket))
                oldest = box;
        return oldest;
    }
    return NULL;
}

int main(void)
{
    PostOffice *office = mmap(NULL, sizeof *office, PROT_READ | PROT_WRITE, MAP_SHARED, STDIN_FILENO, 0);
    if (office == MAP_FAILED)
        fatal("cloister-llvm is for the runtime to start");
    pthread_mutex_lock(&office->life);
    PUBLISH(office->has_started, true);

    LLVMTargetMachineRef machine = start_llvm();
    for (Mailbox *box; (box = await_job(office)); sem_post(&office->answered)) {
        // The hottest methods come first, and are worth competing with the program for. The rest are not.
        if (clock() > CLOCKS_PER_SEC / 4 && !OBSERVE(office->is_awaited))
            sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 });
        answer(machine, box);
    }
    _exit(EXIT_SUCCESS);
}
