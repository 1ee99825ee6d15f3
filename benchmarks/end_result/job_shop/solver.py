"""Schedules a job shop."""


def solve(jobs, seconds):
    """Return the start of every step of every job, within so many seconds of CPU time.

    A job is a list of steps, each a machine and a length. It takes them in order. A machine does one at a time.
    """
    starts = [[] for _ in jobs]
    job_ready = [0] * len(jobs)
    machine_ready = {machine: 0 for job in jobs for machine, _ in job}
    for step in range(len(jobs[0])):
        for number, job in enumerate(jobs):
            machine, length = job[step]
            start = max(job_ready[number], machine_ready[machine])
            starts[number].append(start)
            job_ready[number] = machine_ready[machine] = start + length
    return starts
