"""The channel coding of the MIB (3GPP TS 36.212, 5.3.1): check sum, convolutional code, rate."""

import binascii
from functools import cache

import numpy as np

from radiosurvey.acquisition.core.arrays import Array

BITS = 40  # The MIB's 24 and the check sum's 16
_GENERATORS = (0o133, 0o171, 0o165)
_PORT_MASKS = {1: 0x0000, 2: 0xFFFF, 4: 0x5555}
_COLUMN_ORDER = np.array([int(f"{n:05b}"[::-1], 2) for n in (*range(16, 32), *range(16))])
_TAPS = (np.array(_GENERATORS)[:, None] >> np.arange(6, -1, -1)) & 1  # (3, 7), the newest bit first


def with_check_sum(message: int, ports: int) -> Array:
    """Return a MIB's 24 bits and their check sum, whose mask tells the number of ports: (40,)."""
    check = binascii.crc_hqx(message.to_bytes(3), 0) ^ _PORT_MASKS[ports]
    return np.array([((message << 16 | check) >> n) & 1 for n in range(BITS - 1, -1, -1)])


def encode(bits: Array) -> Array:
    """Return the tail-biting code word as +1 for 0 and -1 for 1, stream after stream: (120,)."""
    history = bits[np.arange(BITS) - np.arange(7)[:, None]]
    signs: Array = 1 - 2 * (_TAPS @ history % 2).ravel()
    return signs


@cache
def sent_order(count: int) -> Array:
    """Return which of the code word's 120 bits each of `count` sent bits repeats."""
    padded = np.arange(BITS - 64, BITS).reshape(2, 32)[:, _COLUMN_ORDER].T.ravel()
    order = padded[padded >= 0]
    return np.resize(np.r_[order, order + BITS, order + 2 * BITS], count)


def decode(soft: Array) -> Array:
    """Return the likeliest bits (words, 40) of soft code words (words, 120), positive for 0.

    The Viterbi algorithm goes round the word three times, and the middle round is kept.
    """
    registers = np.arange(128)  # The newest bit is the highest.
    outputs = 1 - 2 * (_TAPS @ ((registers >> np.arange(6, -1, -1)[:, None]) & 1) % 2)
    branches = soft.reshape(-1, 3, BITS).transpose(2, 0, 1) @ outputs  # (40, words, 128)
    metrics, choices = np.zeros((len(soft), 64)), []
    for step in range(3 * BITS):
        paths = np.concatenate([metrics, metrics], axis=1) + branches[step % BITS]
        choices.append(paths[:, 1::2] > paths[:, 0::2])
        metrics = np.maximum(paths[:, 0::2], paths[:, 1::2])
    states, words = metrics.argmax(axis=1), np.arange(len(soft))
    bits = np.empty((len(soft), BITS), np.int64)
    for step in range(3 * BITS - 1, BITS - 1, -1):
        bits[:, step % BITS] = states >> 5
        states = (2 * states + choices[step][words, states]) & 63
    return bits
