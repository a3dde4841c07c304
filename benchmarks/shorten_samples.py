"""The manual's two figures: Toffoli's risk against samples, and a front under a device's noise."""

import argparse
from pathlib import Path

import numpy as np
from qiskit.circuit.library import CCXGate
from qiskit.quantum_info import Operator
from shorten import heisenberg
from timing import print_table

import qnfl_qiskit as qnfl
from qnfl_qiskit.plots.figure import COLORS, GREY, new_figure

SAMPLES = range(1, 9)


def trials(samples, seeds):
    """The risk of the shortest circuit and of the default ansatz, the CNOTs, and the bound."""
    for seed in range(seeds):
        data = qnfl.random_training_set(Operator(CCXGate()), samples, seed=seed)
        short = qnfl.shorten(data, seed=seed, progress=False)
        trained = qnfl.train(data, seed=seed, progress=False)
        yield short.risk, trained.risk, short.cnots, trained.bound


def draw_samples(seeds, file):
    runs = np.array([list(trials(samples, seeds)) for samples in SAMPLES])
    short, trained, cnots, bound = runs.mean(axis=1).T
    columns = (SAMPLES, *(np.round(each, 3) for each in (cnots, short, trained, bound)))
    header = ["Samples", "CNOTs", "Risk, shortest circuit", "Risk, default ansatz", "Bound"]
    print_table(header, zip(*columns, strict=True))
    (ax,) = (figure := new_figure()).axes
    ax.plot(SAMPLES, bound, "--", color=GREY, label="lower bound for Haar-random targets")
    ax.plot(SAMPLES, trained, "s-", color=COLORS[1], label="default ansatz")
    ax.plot(SAMPLES, short, "o-", color=COLORS[0], label="shortest circuit")
    ax.set(xlabel="unentangled samples", ylabel="mean risk on the Toffoli gate", ylim=(-0.03, 1.1))
    ax.legend(frameon=False, loc="upper right")
    figure.savefig(file, dpi=100)


def draw_front(file):
    short = qnfl.shorten(Operator(heisenberg(4, step=0.1)), backend="fake_fez", seed=1)
    print(short)
    qnfl.plots.plot_front(short, (figure := new_figure()).axes[0])
    figure.savefig(file, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="training sets of each size")
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for the figures")
    asked = parser.parse_args()
    draw_samples(asked.seeds, asked.out / "shortening-samples.png")
    draw_front(asked.out / "shortening-front.png")
