"""Which depth to hold, given what is allowed: a setpoint changes only when that matters."""

import numpy as np

from zonecast.bins import Floats
from zonecast.inference.forecast.policy.depth import DEPTH_STEP_C, Allowance

STANDBY_C = 1
"""An allowance this small is held to whether or not the room is expected to pass it."""
ALWAYS_WORTH_IT_C = 2
NEAR_C = 0.3


def depth_to_hold(held: Floats, cap: Floats, soon: Floats, allowed: Allowance) -> Floats:
    """All are [zone]. `soon` is where the room would be after a bin with the plant off."""
    limit = np.minimum(allowed.now, cap)
    must_rise = (limit < held) & ((soon > limit) | (limit <= STANDBY_C) | (held > cap))
    # It rises a step past the limit, so that the plant runs, but not past what the recovery is for.
    recovering = np.arange(allowed.by_step.shape[1]) < allowed.recovery_bins[:, None]
    goal = np.where(recovering, allowed.by_step, np.inf).min(axis=1)
    risen = goal.clip(limit - DEPTH_STEP_C, limit)
    is_worth_it = (soon > held - NEAR_C) | (limit >= np.minimum(held + ALWAYS_WORTH_IT_C, cap))
    may_fall = (limit > held) & is_worth_it
    return np.where(must_rise, risen, np.where(may_fall, limit, held))
