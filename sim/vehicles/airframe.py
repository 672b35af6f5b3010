"""A quadcopter that follows a smoothed setpoint and is pushed about by gusts.

Horizontal vectors are complex numbers, east + 1j * north.
"""

import cmath
import math
import random
from dataclasses import dataclass

_GRAVITY = 9.81
_DRAG_PER_S = 0.3
_CLIMB_M_S, _SINK_M_S, _TOUCHDOWN_M_S = 2.0, 1.5, 0.7
_YAW_RATE_RAD_S = math.radians(45)
_CRUISE_SHARE = 0.95  # Against drag, PX4 settles below the speed asked.
_BRAKING_LAG = 3.2  # Fitted, so that a line takes as long as it takes PX4.
_GUST_S = 3.0
_GUST_SHARE = 0.3
_LOOP_RAD_S = 1.5  # How quickly the position controller undoes a push.


@dataclass(frozen=True)
class Goal:
    """Where the airframe is to fly, how fast, and at what speed it is to arrive."""

    position: complex
    height_m: float
    yaw_rad: float
    speed_m_s: float = 5.0
    final_speed_m_s: float = 0.0
    climb_m_s: float = _CLIMB_M_S  # The most. The airframe manages no more than the default.


class Airframe:
    """The motion of a quadcopter in gusty wind."""

    def __init__(self, position: complex, wind_m_s: float, rng: random.Random) -> None:
        self._rng = rng
        self._wind = cmath.rect(wind_m_s, rng.uniform(0, math.tau))
        self._setpoint, self._setpoint_velocity, self._acceleration = position, 0j, 0j
        self._gust = self._push = self._push_velocity = 0j
        self._updraft_m_s = 0.0
        self.height_m = self.climb_m_s = self.roll_rad = self.pitch_rad = self.yaw_push_rad = 0.0
        self.yaw_rad = rng.uniform(-math.pi, math.pi)

    @property
    def position(self) -> complex:
        """East + 1j * north, in metres."""
        return self._setpoint + self._push

    @property
    def velocity(self) -> complex:
        """East + 1j * north, in m/s."""
        return self._setpoint_velocity + self._push_velocity

    @property
    def landed(self) -> bool:
        """Whether it stands on the ground."""
        return self.height_m <= 0

    @property
    def attitude_rad(self) -> tuple[float, float, float]:
        """Roll, pitch and yaw."""
        return self.roll_rad, self.pitch_rad, self.yaw_rad

    def step(self, goal: Goal, acceleration_m_s2: float, jerk_m_s3: float, dt_s: float) -> None:
        """Fly towards a goal for `dt_s`, within limits of acceleration and jerk."""
        self._move_vertically(goal.height_m, min(goal.climb_m_s, _CLIMB_M_S), dt_s)
        if self.landed:
            self._setpoint_velocity = self._acceleration = self._push_velocity = 0j
            self.roll_rad = self.pitch_rad = 0.0
            return
        self._move_setpoint(goal, acceleration_m_s2, jerk_m_s3, dt_s)
        self._gust += self._wander(self._gust, abs(self._wind) * _GUST_SHARE, dt_s)
        restoring = _LOOP_RAD_S**2 * self._push + 1.4 * _LOOP_RAD_S * self._push_velocity
        self._push_velocity += (_DRAG_PER_S * self._gust - restoring) * dt_s
        self._push += self._push_velocity * dt_s

        turn_rad = math.remainder(goal.yaw_rad + self.yaw_push_rad - self.yaw_rad, math.tau)
        self.yaw_rad += _limit(3 * turn_rad + 0.05 * self._gust.real, _YAW_RATE_RAD_S).real * dt_s
        thrust = self._acceleration + _DRAG_PER_S * (self.velocity - self._wind) - restoring
        right_forward = thrust * cmath.rect(1, self.yaw_rad) / _GRAVITY
        self.roll_rad, self.pitch_rad = (
            math.atan(right_forward.real),
            -math.atan(right_forward.imag),
        )

    def quaternion(self) -> tuple[float, float, float, float]:
        """The attitude, from the body (forward, right, down) to north, east, down; w first."""
        roll, pitch, yaw = (cmath.rect(1, angle / 2) for angle in self.attitude_rad)
        cr, sr, cp, sp, cy, sy = roll.real, roll.imag, pitch.real, pitch.imag, yaw.real, yaw.imag
        return (
            cr * cp * cy + sr * sp * sy,
            sr * cp * cy - cr * sp * sy,
            cr * sp * cy + sr * cp * sy,
            cr * cp * sy - sr * sp * cy,
        )

    def point(self, forward: float, right: float, down: float) -> tuple[float, float, float]:
        """East, north and height of a point on the airframe."""
        rolled = complex(right, down) * cmath.rect(1, self.roll_rad)
        pitched = complex(rolled.imag, forward) * cmath.rect(1, self.pitch_rad)
        level = self.position + complex(rolled.real, pitched.imag) * cmath.rect(1, -self.yaw_rad)
        return level.real, level.imag, self.height_m - pitched.real

    def _move_setpoint(self, goal: Goal, acceleration: float, jerk: float, dt_s: float) -> None:
        """Like PX4, aim at the waypoint, not back at the line, and brake in time for it."""
        offset = goal.position - self._setpoint
        lag_m_s = _BRAKING_LAG * acceleration**2 / jerk
        braking_m_s = math.sqrt(
            lag_m_s**2 + 2 * acceleration * abs(offset) + goal.final_speed_m_s**2
        )
        speed_m_s = min(
            _CRUISE_SHARE * goal.speed_m_s, max(braking_m_s - lag_m_s, goal.final_speed_m_s)
        )
        error = cmath.rect(speed_m_s, cmath.phase(offset)) - self._setpoint_velocity
        wanted = _limit(1.5 * error, acceleration)
        self._acceleration += _limit(wanted - self._acceleration, jerk * dt_s)
        self._setpoint_velocity += self._acceleration * dt_s
        self._setpoint += self._setpoint_velocity * dt_s

    def _move_vertically(self, height_m: float, climb_m_s: float, dt_s: float) -> None:
        sink_m_s = _SINK_M_S if self.height_m > 3 else _TOUCHDOWN_M_S
        wanted = min(max(height_m - self.height_m, -sink_m_s), climb_m_s)
        if not self.landed:
            self._updraft_m_s += self._wander(self._updraft_m_s, 0.03 * abs(self._wind), dt_s).real
            wanted += self._updraft_m_s
        self.climb_m_s += _limit(3 * (wanted - self.climb_m_s), 3.0).real * dt_s
        self.height_m += self.climb_m_s * dt_s
        if self.landed:
            self.height_m = self.climb_m_s = 0.0

    def _wander(self, value: complex, deviation: float, dt_s: float) -> complex:
        """One step of an Ornstein-Uhlenbeck process."""
        kick = complex(self._rng.gauss(), self._rng.gauss())
        return -value * dt_s / _GUST_S + deviation * math.sqrt(2 * dt_s / _GUST_S) * kick


def _limit(value: complex, most: float) -> complex:
    return value if abs(value) <= most else value * most / abs(value)
