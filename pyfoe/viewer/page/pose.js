// A pose is a camera's right, down and forward directions, and its centre, all in the world.

export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const times = (vector, factor) => vector.map((value) => value * factor);
const sum = (...vectors) => [0, 1, 2].map((i) => vectors.reduce((total, v) => total + v[i], 0));
const cross = (a, b) => [1, 2, 0].map((i) => a[i] * b[(i + 1) % 3] - a[(i + 1) % 3] * b[i]);
const unit = (vector) => times(vector, 1 / Math.hypot(...vector));
const mix = (axes, amounts) => sum(...axes.map((axis, i) => times(axis, amounts[i])));

/** From the three rows of cam_from_world. */
export function fromRows(rows) {
  const axes = rows.map((row) => row.slice(0, 3));
  return { axes, center: mix(axes, rows.map((row) => -row[3])) };
}

export function toRows({ axes, center }) {
  return axes.map((axis) => [...axis, -dot(axis, center)]);
}

/** From the 16 numbers of a camera_to_world in camera_path.json, whose y and z are negated. */
export function fromCameraPath(matrix) {
  const column = (j) => [matrix[j], matrix[4 + j], matrix[8 + j]];
  return { axes: [column(0), times(column(1), -1), times(column(2), -1)], center: column(3) };
}

/** Moved by [right, down, forward]. */
export function moved({ axes, center }, amounts) {
  return { axes, center: sum(center, mix(axes, amounts)) };
}

/** Turned about a direction, through the point that lies `distance` ahead. */
export function turned(pose, direction, angle, distance) {
  const [axis, cos, sin] = [unit(direction), Math.cos(angle), Math.sin(angle)];
  const turn = (v) => unit(mix([v, cross(axis, v), axis], [cos, sin, dot(axis, v) * (1 - cos)]));
  const pivot = moved(pose, [0, 0, distance]).center;
  return moved({ axes: pose.axes.map(turn), center: pivot }, [0, 0, -distance]);
}
