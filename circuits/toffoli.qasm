OPENQASM 3.0;
// Target: flips qubit 2 where qubits 0 and 1 are both 1.
include "stdgates.inc";
qubit[3] q;
ccx q[0], q[1], q[2];
