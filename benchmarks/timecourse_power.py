"""Power of the time-course test, beside edgeR."""

from common import discoveries, gc, row, run_r


def power() -> None:
    row("design", "true genes", "we find", "false", "edgeR finds", "false")
    for name, times, n_replicates in (
        ("4 times x 3", range(4), 3),
        ("6 times x 2", range(6), 2),
        ("12 times", range(12), 1),
        ("6 times x 3", range(6), 3),
        ("6 uneven times x 6", (0, 15, 30, 60, 120, 180), 6),
    ):
        samples = gc.simulate.timecourse(times, n_replicates, 8000, dynamic=0.3, rng=204)
        theirs = run_r("edger_spline.R", samples=samples.obs, counts=samples.to_df())
        discoveries(
            name, samples.var["dynamic"], gc.fit_timecourse(samples, "time").test_time(), theirs
        )


if __name__ == "__main__":
    power()
