OPENQASM 3.0;
// Target: four Trotter steps of an uneven Heisenberg chain of 4 spins in a field.
include "stdgates.inc";
gate rxx(p0) _gate_q_0, _gate_q_1 {
  h _gate_q_0;
  h _gate_q_1;
  cx _gate_q_0, _gate_q_1;
  rz(p0) _gate_q_1;
  cx _gate_q_0, _gate_q_1;
  h _gate_q_1;
  h _gate_q_0;
}
gate sxdg _gate_q_0 {
  s _gate_q_0;
  h _gate_q_0;
  s _gate_q_0;
}
gate ryy(p0) _gate_q_0, _gate_q_1 {
  sxdg _gate_q_0;
  sxdg _gate_q_1;
  cx _gate_q_0, _gate_q_1;
  rz(p0) _gate_q_1;
  cx _gate_q_0, _gate_q_1;
  sx _gate_q_0;
  sx _gate_q_1;
}
gate rzz(p0) _gate_q_0, _gate_q_1 {
  cx _gate_q_0, _gate_q_1;
  rz(p0) _gate_q_1;
  cx _gate_q_0, _gate_q_1;
}
qubit[4] q;
rxx(0.51) q[0], q[1];
ryy(0.86) q[0], q[1];
rzz(0.22) q[0], q[1];
rxx(0.86) q[2], q[3];
ryy(0.35) q[2], q[3];
rzz(0.44) q[2], q[3];
rxx(0.76) q[1], q[2];
ryy(0.43) q[1], q[2];
rzz(0.54) q[1], q[2];
rz(0.12) q[0];
rz(0.7) q[1];
rz(0.53) q[2];
rz(0.36) q[3];
rxx(0.73) q[0], q[1];
ryy(0.34) q[0], q[1];
rzz(0.46) q[0], q[1];
rxx(0.21) q[2], q[3];
ryy(0.42) q[2], q[3];
rzz(0.26) q[2], q[3];
rxx(0.31) q[1], q[2];
ryy(0.7) q[1], q[2];
rzz(0.32) q[1], q[2];
rz(0.49) q[0];
rz(0.88) q[1];
rz(0.87) q[2];
rz(0.68) q[3];
rxx(0.53) q[0], q[1];
ryy(0.32) q[0], q[1];
rzz(0.23) q[0], q[1];
rxx(0.88) q[2], q[3];
ryy(0.51) q[2], q[3];
rzz(0.19) q[2], q[3];
rxx(0.6) q[1], q[2];
ryy(0.72) q[1], q[2];
rzz(0.59) q[1], q[2];
rz(0.83) q[0];
rz(0.13) q[1];
rz(0.52) q[2];
rz(0.47) q[3];
rxx(0.15) q[0], q[1];
ryy(0.61) q[0], q[1];
rzz(0.78) q[0], q[1];
rxx(0.57) q[2], q[3];
ryy(0.31) q[2], q[3];
rzz(0.77) q[2], q[3];
rxx(0.51) q[1], q[2];
ryy(0.51) q[1], q[2];
rzz(0.7) q[1], q[2];
rz(0.22) q[0];
rz(0.76) q[1];
rz(0.65) q[2];
rz(0.73) q[3];
