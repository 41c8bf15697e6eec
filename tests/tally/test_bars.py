"""Workers skip what cannot beat the worst cases that the run has already merged, and nothing else."""

from ulpcheck.checks.options import Options
from ulpcheck.checks.plan import make_plan
from ulpcheck.checks.sweep.run import Sweep
from ulpcheck.checks.sweep.session import run_task
from ulpcheck.tally.bars import Bars
from ulpcheck.targets.registry import resolve


def test_a_half_written_line_leaves_the_bar_where_it_was(tmp_path):
    writer, reader = Bars(tmp_path, 0), Bars(tmp_path, 0)

    def latest(more=""):
        with open(tmp_path / "bars-0", "a") as file:
            file.write(more)
        reader.refresh()
        return reader["worst"]

    reader.refresh()
    assert latest() is None
    writer.publish({"worst": (-5, (1, 2))})
    assert latest() == latest('{"worst": [-7, [1') == (-5, (1, 2))
    assert latest(", 0]]}\n") == (-7, (1, 0))
    writer.publish({"worst": (-6, (3, 4)), "largest": (-9, (3, 4))})
    assert (latest(), reader["largest"]) == ((-7, (1, 0)), (-9, (3, 4)))


def test_new_workers_report_fewer_cases_and_the_same_ones_lead(tmp_path):
    options = Options.parse({"samples": 20000, "max_ulp": 0.6})
    plan = make_plan(resolve("expf", options), options)

    def with_a_new_worker_for_each_task(scratch):
        sweep, reported = Sweep(plan), 0
        setup = sweep.setup(scratch)
        for task in sweep.own_tasks():
            part = run_task(setup(None), task)
            reported += len(part.outputs[0].worst)
            sweep.add(task, part, None)
        return reported, sweep.found.outputs[0]

    (shared, found), (alone, due) = map(with_a_new_worker_for_each_task, (tmp_path, None))
    assert (found.worst, found.largest, len(found.worst)) == (due.worst, due.largest, 10)
    assert found.errors == due.errors
    assert shared < alone
