"""draft"""

from dataclasses import dataclass

import numba
import numpy as np

from motionmodel.registration.lattice import Box, resample
from motionmodel.registration.threads import each

f4 = np.float32
PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
T = dict(lam=100.0, eps=0.05, power=1.0, edge=0.03, damp=0.02, cg=25, floor=0.5, blur=0.0, hp=0.0, wmin=0.02, cyc=0.0, step=1.0, nb=0.0, strain=0, ep=1, sb=0, normal=1, own=0, ramp=1, open=0, fl=[1,1,1,1],lr=[.3,.6,1,1])


def improve(fields, lattice, template, residuals, box, trust, floor2):
    gradient = [g for g in np.gradient(template, *map(f4, box.spacing_mm))]
    count = len(residuals)
    mean = sum(residuals) / f4(count)
    def pull(r):
        r = r - mean
        if T["hp"]:
            coarse = box.with_spacing(T["hp"])
            r -= resample(resample(r, box, coarse), coarse, box)
        return np.stack([resample(r * g, box, lattice, T["blur"]) for g in (*gradient, r)])
    sums = np.stack(each(pull, residuals))
    tensor = np.stack(each(lambda p: resample(gradient[p[0]] * gradient[p[1]], box, lattice, T["blur"]), PAIRS))
    misfit = resample(sums[:, 3].mean(0), lattice, lattice, T["nb"])
    noise = np.median(misfit[trust > 0.9 * trust.max()])
    weight = trust / (misfit + f4(T["floor"] * noise + floor2))
    tensor *= weight
    forces = -sums[:, :3] * weight

    info = tensor[:3].sum(0)
    info = info / (info + np.mean(info[trust > 0.9 * trust.max()]))
    root = np.sqrt(info / info.sum())
    basis = np.linalg.svd(np.eye(count) - 1 / count)[0][:, :-1]
    cut = lambda axis: (slice(None),) * axis + (slice(-1),)
    hs = [f4(h) for h in lattice.spacing_mm]
    if T["strain"]:
        gram = 0
        for axis in range(3):
            flat = (np.diff(fields, axis=axis + 2) * (root[cut(axis)] * f4(T["strain"]) / hs[axis])).reshape(count, -1)
            gram = gram + flat @ flat.T
    else:
        flat = (fields * root).reshape(count, -1)
        gram = flat @ flat.T
    energy, turn = np.linalg.eigh(basis.T @ gram @ basis / count)
    patterns = (basis @ turn).T.astype(f4)
    size = np.sqrt(np.maximum(energy, 0))
    stiffness = T["lam"] * T["ramp"] / (size + T["eps"] + T["open"]) ** T["power"]
    parts = np.tensordot(patterns, fields, 1)
    forces = np.tensordot(patterns, forces, 1)
    def links_of(part):
        links = np.zeros((3, *lattice.shape), f4)
        for axis in range(3):
            d = np.diff(part, axis=axis + 2) / hs[axis]
            d[:, axis] *= f4(T["normal"])
            strain2 = np.einsum("pcijk,pcijk->ijk", d, d) / f4(count)
            if T["sb"]:
                bx = Box(strain2.shape, lattice.spacing_mm, (0, 0, 0))
                strain2 = resample(strain2, bx, bx, T["sb"] * hs[axis])
            links[axis][cut(axis)] = np.maximum((1 + strain2 / f4(T["edge"] ** 2)) ** f4(-0.5 * T["ep"]), T["wmin"]) / hs[axis] ** 2
        return links
    shared = links_of(parts[-2:])
    tensor[:3] += f4(T["damp"]) * tensor[:3].sum(0) + f4(1e-4)
    steps = each(lambda n: solve(tensor, (links_of(parts[n:n+1]) if T['own'] else shared) * f4(stiffness[n]), parts[n], forces[n], T["cg"]), range(count - 1))
    T["info"] = (float(np.sqrt(noise)), size[::-1].round(3), float(np.mean(tensor[:3].sum(0)[trust > 0.9 * trust.max()])))
    return np.tensordot(patterns.T, np.stack(steps), 1)


def solve(tensor, links, field, force, rounds):
    shape = field.shape[1:]
    plane, row = shape[1] * shape[2], shape[2]
    pad = lambda a: np.pad(a.reshape(3, -1), ((0, 0), (plane, plane)))
    return _cg(tensor.reshape(6, -1), pad(links), pad(field), force.reshape(3, -1), plane, row, rounds).reshape(field.shape)


@numba.njit(cache=True, fastmath=True, nogil=True)
def _membrane(links, x, plane, row, out):
    n = out.shape[1]
    wa0, wa1, wb0, wb1, wc0, wc1 = links[0, 0:], links[0, plane:], links[1, plane - row :], links[1, plane:], links[2, plane - 1 :], links[2, plane:]
    for c in range(3):
        o, m = out[c], x[c, plane:]
        a0, a1, b0, b1, c0, c1 = x[c, 0:], x[c, 2 * plane :], x[c, plane - row :], x[c, plane + row :], x[c, plane - 1 :], x[c, plane + 1 :]
        for i in range(n):
            v = m[i]
            o[i] = wa0[i] * (v - a0[i]) + wa1[i] * (v - a1[i]) + wb0[i] * (v - b0[i]) + wb1[i] * (v - b1[i]) + wc0[i] * (v - c0[i]) + wc1[i] * (v - c1[i])


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _cg(tensor, links, field, force, plane, row, rounds):
    n = force.shape[1]
    q = np.empty((3, n), f4)
    _membrane(links, field, plane, row, q)
    r = force - q
    diag = links[0, :n] + links[0, plane : plane + n] + links[1, plane - row : plane - row + n] + links[1, plane : plane + n] + links[2, plane - 1 : plane - 1 + n] + links[2, plane : plane + n]
    inv = f4(1) / (tensor[:3] + diag)
    x, p = np.zeros((3, n), f4), np.zeros_like(field)
    rz, beta = f4((r * r * inv).sum()), f4(0)
    for _ in range(rounds):
        if not rz > 1e-20:
            break
        for c in range(3):
            pc, rc, ic = p[c, plane:], r[c], inv[c]
            for i in range(n):
                pc[i] = rc[i] * ic[i] + beta * pc[i]
        _membrane(links, p, plane, row, q)
        pq = f4(0)
        for c in range(3):
            d, e = (c + 1) % 3, (c + 2) % 3
            qc, pc, pd, pe, tc, td, te = q[c], p[c, plane:], p[d, plane:], p[e, plane:], tensor[c], tensor[2 + c + d], tensor[2 + c + e]
            for i in range(n):
                qc[i] += tc[i] * pc[i] + td[i] * pd[i] + te[i] * pe[i]
                pq += qc[i] * pc[i]
        alpha, new = rz / pq, f4(0)
        for c in range(3):
            xc, pc, rc, qc, ic = x[c], p[c, plane:], r[c], q[c], inv[c]
            for i in range(n):
                xc[i] += alpha * pc[i]
                rc[i] -= alpha * qc[i]
                new += rc[i] * rc[i] * ic[i]
        beta, rz = new / rz, new
    return x
