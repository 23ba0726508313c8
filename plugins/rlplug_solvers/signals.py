"""The ways in which a part of the search ends early."""


class Restart(Exception):
    """Something new was learned of the state or the noise, so that all samples are void."""


class Unsuited(Exception):
    """This method cannot solve the problem. The message is a clause that says why."""


class OutOfWork(Exception):
    """The budget is spent. The next piece of work would bring the total to `args[0]`."""


class Endless(Exception):
    """At γ = 1, the best policy goes on for ever, so only the time limit's steps can count."""
