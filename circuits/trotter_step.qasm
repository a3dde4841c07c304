OPENQASM 3.0;
// Target: exp(-0.25i (X0 + X1 + X2)) exp(-0.25i (Z0 Z1 + Z1 Z2)), one Ising step.
include "stdgates.inc";
qubit[3] q;
cx q[0], q[1];
rz(0.5) q[1];
cx q[0], q[1];
cx q[1], q[2];
rz(0.5) q[2];
cx q[1], q[2];
rx(0.5) q[0];
rx(0.5) q[1];
rx(0.5) q[2];
