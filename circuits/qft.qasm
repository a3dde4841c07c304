OPENQASM 3.0;
// Target: the quantum Fourier transform on 3 qubits.
include "stdgates.inc";
qubit[3] q;
h q[2];
cp(pi/2) q[2], q[1];
cp(pi/4) q[2], q[0];
h q[1];
cp(pi/2) q[1], q[0];
h q[0];
swap q[0], q[2];
