import io

import numpy as np
import pytest
from qiskit.quantum_info import random_unitary

from qnfl_qiskit import InputError
from qnfl_qiskit.data.io.text_matrix import parse_matrix

MATRIX = random_unitary(8, seed=1).data.round(4)


def table(entry, separator, rows=MATRIX, end="\n"):
    return end.join(separator.join(entry(z) for z in row) for row in rows)


def compact(z):
    return f"{z.real:g}{z.imag:+g}i"


def spaced(z):
    return f"{z.real:7.4f} {'-' if z.imag < 0 else '+'} {abs(z.imag):.4f}i"


def saved_by_numpy(**options):
    text = io.StringIO()
    np.savetxt(text, MATRIX, **options)
    return text.getvalue()


FORMS = {
    "savetxt": saved_by_numpy(header="my target, 8 x 8"),
    "savetxt with commas": saved_by_numpy(delimiter=","),
    "print": str(MATRIX),
    "repr": repr(MATRIX),
    "nested lists": f"U = {MATRIX.tolist()}",
    "writematrix": table(compact, ","),
    "disp": f"U =\n\n{table(spaced, '  ')}\n",
    "disp in blocks": (
        f"  Columns 1 through 7\n\n{table(spaced, '  ', MATRIX[:, :7])}\n\n"
        f"  Column 8\n\n{table(spaced, '  ', MATRIX[:, 7:])}"
    ),
    "mat2str": f"[{table(compact, ' ', end=';')}]",
    "script": "% target\nU = [" + table(spaced, ", ", end="; ...\n") + "];\n",
    "octave": "# name: U\n" + table(lambda z: f"({z.real},{z.imag})", " "),
    "mathematica": "{{" + table(lambda z: f"{z.real} + {z.imag}*I", ", ", end="},\n{") + "}}",
    "decimal commas": "sep=;\n" + table(compact, ";").replace(".", ",") + "\n;;;;;;;\n",
    "quoted decimal commas": table(lambda z: f'"{compact(z)}"'.replace(".", ","), ","),
    "tabs and a title": "Target 1\n\n" + table(compact, "\t").replace("-", "\u2212").upper(),
    "pandas": ",0,1,2,3,4,5,6,7\n"
    + "\n".join(f"{j},{table(str, ',', [row])}" for j, row in enumerate(MATRIX)),
    "named columns": "a,b,c,d,e,f,g,h\n" + table(compact, ","),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_matrix(form):
    assert np.array_equal(parse_matrix(FORMS[form], "u.txt"), MATRIX)


@pytest.mark.parametrize(
    ("text", "matrix"),
    [
        ("0 -i\ni 0", [[0, -1j], [1j, 0]]),
        ("0, 1; 1j, 0", [[0, 1], [1j, 0]]),
        ("1 -2i\n3 +4j  5 -6j", [[1, -2j], [3 + 4j, 5 - 6j]]),
        ("0,1\n1,0", [[0, 1], [1, 0]]),
        ("0,6;0,8\n-0,8;0,6", [[0.6, 0.8], [-0.8, 0.6]]),
        ("0,6 0,8\n-0,8 0,6", [[0.6, 0.8], [-0.8, 0.6]]),
        ("Gate (2)\n(0,1) 0\n0 (1,0)", [[1j, 0], [0, 1]]),
        ("1E-1,.5\n+1.,2e+0J", [[0.1, 0.5], [1, 2j]]),
    ],
)
def test_the_number_of_rows_settles_what_one_entry_is(text, matrix):
    assert np.array_equal(parse_matrix(text, "u.txt"), matrix)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n# nothing\n", "holds no numbers"),
        ("Title\n1 0\n0 l", "line 3: 'l' is not a number"),
        ("1/sqrt(2) 1/sqrt(2)\n1/sqrt(2) -1/sqrt(2)", "line 1: '1/sqrt' is not a number"),
        ("1,0,0,0\n0,1,0,0\n0,,1,0\n0,0,0,1", "line 3: this row has 3 numbers"),
        ("1,0\n0,#DIV/0!", "line 2: '#div/0!' is not a number"),
        ("1 0 0 0\n0 0 1 0", "2 rows of 4 numbers"),
        ("1.00,0.00\n0.00,(1.00)", r"line 2: \(1.00\) is negative"),
        ("0\t(1)\n1\t0", r"line 1: \(1\) is negative"),
        ("1,00;0,00\n0,00;(1,00)", r"line 2: \(1,00\) is negative"),
        ("U = [0 1;\n1i 0]';", "line 2: ' would change"),
        ("np.array([[0, 1], [1j, 0]]).T", "line 1: .t would change"),
        ("1;0\n0;(1,00)", r"line 2: \(1,00\) is negative"),
        ("U = [0 1; 1i 0]^-1", r"line 1: \^ would change"),
        ("U = conj([\n0 1\n1i 0\n]);", "line 1: conj would change"),
        ("Transpose[{{0, 1}, {I, 0}}]", "line 1: transpose would change"),
        ("1j * np.array([[0, 1], [1, 0]])", r"line 1: \* would change"),
        ("U = [0 1; 1i 0];\nU = U';", "line 2: = u would change"),
        ("A = [0 1; 1 0];\nB = [1 0; 0 1];", "line 2: .* would change"),
        (str(np.eye(64)), "shortened"),
    ],
)
def test_what_is_no_matrix_is_explained(text, message):
    with pytest.raises(InputError, match=f"u.txt.*{message}"):
        parse_matrix(text, "u.txt")
