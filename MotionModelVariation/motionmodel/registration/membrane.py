"""The smoothing step of the cycle's demons: a membrane whose links may be of any stiffness."""

import numba
import numpy as np

f4 = np.float32
PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
"""The order in which a symmetric tensor's entries are held."""


def relax(tensor: np.ndarray, links: np.ndarray, field: np.ndarray, force: np.ndarray, rounds: int) -> np.ndarray:
    """The step s that minimises Σ ½ sᵀ·tensor·s − force·s + ½ link × (difference of field + s across it)².

    ``tensor`` is [6, a, b, c] and positive definite; the rest are [3, a, b, c]. ``links[axis]`` joins each node to the
    next along that axis, and is 0 at the last.
    """
    plane, row = field[0, 0].size, field.shape[3]
    links, padded = (np.pad(array.reshape(3, -1), ((0, 0), (plane, plane))) for array in (links, field))
    size = field[0].size
    diagonal = sum(
        links[axis, plane - back :][:size] for axis, step in enumerate((plane, row, 1)) for back in (0, step)
    )
    tensor = tensor.reshape(6, -1)
    step, direction, left = np.zeros((3, size), f4), np.zeros_like(padded), np.empty((3, size), f4)
    _tension(links, padded, plane, row, left)
    rest = force.reshape(3, -1) - left
    _conjugate_gradients(tensor, links, 1 / (tensor[:3] + diagonal), plane, row, rounds, rest, direction, left, step)
    return step.reshape(field.shape)


@numba.njit(cache=True, fastmath=True, nogil=True)
def _tension(links: np.ndarray, x: np.ndarray, plane: int, row: int, out: np.ndarray) -> None:
    """out = Σ link × (x − its neighbour). ``links`` and ``x`` are flat, with a spare plane at each end."""
    a_down, a_up = links[0, 0:], links[0, plane:]
    b_down, b_up = links[1, plane - row :], links[1, plane:]
    c_down, c_up = links[2, plane - 1 :], links[2, plane:]
    for c in range(3):
        total, here = out[c], x[c, plane:]
        a0, b0, c0 = x[c, 0:], x[c, plane - row :], x[c, plane - 1 :]
        a1, b1, c1 = x[c, 2 * plane :], x[c, plane + row :], x[c, plane + 1 :]
        for i in range(len(total)):
            v = here[i]
            down = a_down[i] * (v - a0[i]) + b_down[i] * (v - b0[i]) + c_down[i] * (v - c0[i])
            total[i] = down + a_up[i] * (v - a1[i]) + b_up[i] * (v - b1[i]) + c_up[i] * (v - c1[i])


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _conjugate_gradients(
    tensor: np.ndarray,
    links: np.ndarray,
    scale: np.ndarray,
    plane: int,
    row: int,
    rounds: int,
    r: np.ndarray,
    p: np.ndarray,
    q: np.ndarray,
    x: np.ndarray,
) -> None:
    """Solve (tensor + tension) x = r, preconditioned by ``scale``. ``x`` and the padded ``p`` start at zero."""
    size = x.shape[1]
    alpha, before = f4(0), f4(1)
    for _ in range(rounds + 1):
        now = f4(0)
        for c in range(3):
            xc, pc, rc, qc, sc = x[c], p[c, plane:], r[c], q[c], scale[c]
            for i in range(size):
                xc[i] += alpha * pc[i]
                rc[i] -= alpha * qc[i]
                now += rc[i] * rc[i] * sc[i]
        if now < 1e-20:
            break
        beta, before = now / before, now
        for c in range(3):
            pc, rc, sc = p[c, plane:], r[c], scale[c]
            for i in range(size):
                pc[i] = rc[i] * sc[i] + beta * pc[i]
        _tension(links, p, plane, row, q)
        curvature = f4(0)
        for c in range(3):
            d, e = (c + 1) % 3, (c + 2) % 3
            qc, pc, pd, pe = q[c], p[c, plane:], p[d, plane:], p[e, plane:]
            tc, td, te = tensor[c], tensor[2 + c + d], tensor[2 + c + e]
            for i in range(size):
                qc[i] += tc[i] * pc[i] + td[i] * pd[i] + te[i] * pe[i]
                curvature += qc[i] * pc[i]
        alpha = now / curvature
