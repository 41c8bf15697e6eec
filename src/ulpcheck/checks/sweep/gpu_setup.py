"""Fills the cache for a sweep on a GPU, on every core. Its one worker would take seconds over what these share."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from ulpcheck.checks.plan import Plan
from ulpcheck.checks.sweep.jobs import is_long
from ulpcheck.functions.output import RealOutput
from ulpcheck.inputs.base import MAX_TASK_SIZE
from ulpcheck.inputs.batch import Batch, Consecutive
from ulpcheck.inputs.exhaustive import Exhaustive
from ulpcheck.judge.rules import Rules
from ulpcheck.kernels.cuda.driver import open_device, start_driver
from ulpcheck.kernels.cuda.extra import cuda_module
from ulpcheck.kernels.cuda.launch import own_code
from ulpcheck.kernels.cuda.segments import to_cuda_kernel
from ulpcheck.numbers.arrays import bits_dtype
from ulpcheck.scoring.lanes import Lanes
from ulpcheck.scoring.programs import scoring_program
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.screens.table_cache import kept
from ulpcheck.support.cache import digest
from ulpcheck.workers.caller import Caller
from ulpcheck.workers.executor import available_cores
from ulpcheck.workers.gpu_batches import COUNTED
from ulpcheck.workers.last_call import LastCall
from ulpcheck.workers.pool import Pool

_MOST_HELPERS = 16


def _scorer(plan: Plan, rules: Rules, last_call: LastCall | None) -> Scorer:
    return Scorer(rules, plan.scratch, drafts=False)


def _tabulate(scorer: Scorer, batch: Batch) -> dict[int, int]:
    """Returns an input for each evaluator that the batch uses."""
    partition = scorer.screen.partition(batch)
    return dict(zip(partition.evaluator_of.tolist(), batch.take(partition.starts)[0].tolist(), strict=True))


def _compile(scorer: Scorer, job: tuple[str, Consecutive]) -> None:
    """Builds one kernel of an input's evaluator: the scorer for the CPU, or for an architecture."""
    (purpose, batch), rules = job, scorer.rules
    layout = scorer.layout(batch, 1)
    if purpose == "cpu":
        results = np.zeros(1, bits_dtype(rules.result_format))
        scorer.screen_batch(Lanes.unordered(batch.columns(), results), layout)
    else:
        program = scoring_program(rules, layout.by_evaluator()[0][0], layout.partition.rows.shape[1])
        own_code(to_cuda_kernel(program, COUNTED), purpose)


def _fill(plan: Plan, rules: Rules, caller: Caller, helpers: int) -> bytes:
    binades = Exhaustive(plan.inputs.extents[0], batch_size=MAX_TASK_SIZE)
    dtype = bits_dtype(rules.arguments[0])
    batches = [batch for task in range(binades.task_count) for batch in binades.batches(task)]
    examples: dict[int, int] = {}
    architecture = ""
    # The helpers are forked at the first job, before this process opens the GPU.
    with Pool(partial(_scorer, plan, rules), [plan.target], helpers, plan.options.timeout) as pool:
        for _, found in pool.map(_tabulate, batches):
            examples |= found
            architecture = architecture or caller.runner.details()["architecture"]  # Soon tells of a missing GPU.
        purposes = "cpu", architecture
        jobs = [(purpose, Consecutive(first, 1, dtype)) for purpose in purposes for first in examples.values()]
        list(pool.map(_compile, jobs))
    return b""


def prepare(plan: Plan, caller: Caller, rehearse: Callable[[int], None]) -> None:
    """It can only save time: whatever it leaves out is built when it is needed.

    `rehearse` does all of a task that needs no result. It runs while the driver starts.
    """
    inputs, options = plan.inputs, plan.options
    helpers = min(options.jobs or available_cores(), _MOST_HELPERS)
    large = is_long(plan) and inputs.extents[0].format.width <= 32
    alone = helpers == 1 or options.scheduler or options.shard
    if plan.target.gpu is None or not large or alone:
        return
    for rules in (each for each in plan.rules if isinstance(each.output, RealOutput)):
        fill = partial(_fill, plan, rules, caller, helpers)
        if rules.real_output.in_catalogue:
            kept("prepared", digest(repr(rules), inputs.identity), fill)
        else:
            fill()
    with ThreadPoolExecutor(1) as thread:
        # If either fails, it does so again when the target is opened.
        thread.submit(start_driver)
        cuda_module("bindings.driver")  # The other thread would wait for the interpreter at every step of this.
        thread.submit(open_device, plan.target.gpu)
        for task in range(inputs.task_count):
            rehearse(task)
