/* The learned robot in C99: no allocation, no lock, no state, and at most 22 KB of stack.
 *
 * cmac_client/layout.py describes the numbers, and cmac_client/dynamics.py has the equations. Vectors have an
 * entry for each joint, in the spec's units, and `kg` is the payload. No function checks those.
 */
#ifndef CMAC_DYNAMICS_H
#define CMAC_DYNAMICS_H

#include <math.h>
#include <stddef.h>

enum { CMAC_DYNAMICS_FORMAT = 1, CMAC_MAX_JOINTS = 32, CMAC_WAVES = 5 };

/* It points into the numbers, which must outlive it. */
typedef struct {
  int joints, links, fine_cells, coarse_cells, terms, knots, drives;
  const double *scale, *low, *high, *periodic, *fine_density, *fine, *coarse_density, *coarse, *wave, *factors,
      *weights, *ratios, *shares, *rotor, *viscous, *creep, *dry, *assist, *onset, *top_speed, *order, *parent,
      *sliding, *included, *returned, *origin, *twist, *lift, *weight, *payload_weight, *inertia, *payload_inertia,
      *max_payload, *guided;
} cmac_dynamics;

typedef struct {
  double at[16]; /* 4 x 4, row by row. */
} cmac_matrix;

/* Returns 0 if the numbers are damaged, or of another format. */
static inline int cmac_dynamics_open(cmac_dynamics* d, const double* numbers, size_t count) {
  int* const sizes[] = {&d->joints, &d->links, &d->fine_cells, &d->coarse_cells, &d->terms, &d->knots, &d->drives};
  size_t used = 1 + sizeof sizes / sizeof *sizes;
  if (count < used || numbers[0] != CMAC_DYNAMICS_FORMAT) return 0;
  for (size_t i = 0; i < count; ++i)
    if (!isfinite(numbers[i])) return 0;
  for (size_t i = 1; i < used; ++i) {
    if (numbers[i] < 0 || numbers[i] > 1e6) return 0;
    *sizes[i - 1] = (int)numbers[i];
  }
  const int n = d->joints, l = d->links, m = d->drives;
  if (n < 1 || n > CMAC_MAX_JOINTS || m > 2 * CMAC_MAX_JOINTS || (l && l != n)) return 0;
  const struct {
    const double** array;
    int size;
  } layout[] = {
      {&d->scale, n}, {&d->low, n}, {&d->high, n}, {&d->periodic, n},
      {&d->fine_density, n}, {&d->fine, n * d->fine_cells}, {&d->coarse_density, n}, {&d->coarse, n * d->coarse_cells},
      {&d->wave, n}, {&d->factors, n * d->terms * 4}, {&d->weights, n * d->terms},
      {&d->ratios, m * n}, {&d->shares, m * n}, {&d->rotor, m},
      {&d->viscous, m}, {&d->creep, m}, {&d->dry, m * d->knots}, {&d->assist, m}, {&d->onset, m}, {&d->top_speed, m},
      {&d->order, l}, {&d->parent, l}, {&d->sliding, l}, {&d->included, l}, {&d->returned, l},
      {&d->origin, 16 * l}, {&d->twist, 16 * l}, {&d->lift, 4},
      {&d->weight, 4 * l}, {&d->payload_weight, 4 * l}, {&d->inertia, 16 * l}, {&d->payload_inertia, 16 * l},
      {&d->max_payload, 1}, {&d->guided, 2}};
  for (size_t i = 0; i < sizeof layout / sizeof *layout; ++i) {
    *layout[i].array = numbers + used;
    if ((used += (size_t)layout[i].size) > count) return 0;
  }
  for (int i = 0; i < n * d->terms * 4; ++i)
    if (d->factors[i] < 0 || d->factors[i] > CMAC_WAVES * n) return 0;
  char is_placed[1 + CMAC_MAX_JOINTS] = {1}; /* The base comes first. */
  for (int i = 0; i < l; ++i) {
    if (d->order[i] < 0 || d->order[i] >= l) return 0;
    const int link = (int)d->order[i];
    const double parent = d->parent[link];
    if (parent < -1 || parent >= l || !is_placed[1 + (int)parent] || is_placed[1 + link]++) return 0;
  }
  return used == count;
}

/* a + factor * b */
static inline cmac_matrix cmac_plus_(const double* a, double factor, const double* b) {
  cmac_matrix sum;
  for (int i = 0; i < 16; ++i) sum.at[i] = a[i] + factor * b[i];
  return sum;
}

static inline cmac_matrix cmac_times_(const double* a, const double* b) {
  cmac_matrix product;
  for (int i = 0; i < 16; i += 4)
    for (int k = 0; k < 4; ++k)
      product.at[i + k] = a[i] * b[k] + a[i + 1] * b[4 + k] + a[i + 2] * b[8 + k] + a[i + 3] * b[12 + k];
  return product;
}

static inline double cmac_dot_(const double* a, const double* b, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

static inline double cmac_clip_(double value, double low, double high) {
  return value < low ? low : value > high ? high : value;
}

/* The table at this place, between two neighbours. The last entry's neighbour is the first. */
static inline double cmac_tents_(const double* table, int cells, double place) {
  if (!cells || !isfinite(place)) return 0;
  const double whole = floor(place), share = place - whole;
  const int left = ((int)fmod(whole, cells) + cells) % cells;
  return table[left] * (1 - share) + table[(left + 1) % cells] * share;
}

static inline double cmac_angle_(const cmac_dynamics* d, const double* q, int j) {
  const double angle = q[j] * d->scale[j], beyond = (d->high[j] - d->low[j]) / 2;
  return d->periodic[j] ? angle : cmac_clip_(angle, d->low[j] - beyond, d->high[j] + beyond);
}

/* A joint's position or speed in rad or m. With `cuts`, a sliding joint's is cut off far past its range. */
static inline double cmac_si_(const cmac_dynamics* d, const double* x, int j, int cuts) {
  return cuts && d->sliding[j] ? cmac_angle_(d, x, j) : x[j] * d->scale[j];
}

/* The same for its link, against that link's parent. */
static inline double cmac_own_(const cmac_dynamics* d, const double* x, int j, int cuts) {
  const int parent = (int)d->parent[j];
  return cmac_si_(d, x, j, cuts) - (parent < 0 ? 0 : d->included[j] * cmac_si_(d, x, parent, cuts));
}

/* Take each link's value, times its factor, off its parent's. The values are `stride` apart. */
static inline void cmac_return_(const cmac_dynamics* d, const double* factors, double* values, int stride) {
  for (int i = 0; i < d->links; ++i) {
    const int j = (int)d->order[i], parent = (int)d->parent[j];
    if (parent >= 0 && factors[j]) values[stride * parent] -= factors[j] * values[stride * j];
  }
}

/* Each link's T and S. */
static inline void cmac_move_(const cmac_dynamics* d, const double* q, cmac_matrix* poses, cmac_matrix* twists) {
  for (int i = 0; i < d->links; ++i) {
    const int j = (int)d->order[i], parent = (int)d->parent[j];
    const double angle = cmac_own_(d, q, j, 1), *origin = d->origin + 16 * j, *twist = d->twist + 16 * j;
    const cmac_matrix once = cmac_times_(origin, twist), twice = cmac_times_(once.at, twist);
    cmac_matrix pose = cmac_plus_(origin, d->sliding[j] ? angle : sin(angle), once.at), inverse = {{0}};
    pose = cmac_plus_(pose.at, 1 - cos(angle), twice.at);
    poses[j] = pose = parent < 0 ? pose : cmac_times_(poses[parent].at, pose.at);
    for (int row = 0; row < 3; ++row)
      for (int k = 0; k < 3; ++k) {
        inverse.at[4 * row + k] = pose.at[4 * k + row];
        inverse.at[4 * row + 3] -= pose.at[4 * k + row] * pose.at[4 * k + 3];
      }
    inverse.at[15] = 1;
    pose = cmac_times_(pose.at, twist);
    twists[j] = cmac_times_(pose.at, inverse.at);
  }
}

/* Each link's W and S. */
static inline void cmac_bodies_(const cmac_dynamics* d, const double* q, double kg, cmac_matrix* inertias,
                                cmac_matrix* twists) {
  cmac_move_(d, q, inertias, twists);
  for (int j = 0; j < d->links; ++j) {
    const cmac_matrix pose = inertias[j], own = cmac_plus_(d->inertia + 16 * j, kg, d->payload_inertia + 16 * j);
    const cmac_matrix half = cmac_times_(pose.at, own.at);
    for (int i = 0; i < 16; ++i) inertias[j].at[i] = cmac_dot_(half.at + i / 4 * 4, pose.at + i % 4 * 4, 4);
  }
}

/* Add to each link's matrix those of all the links beyond it. */
static inline void cmac_gather_(const cmac_dynamics* d, cmac_matrix* matrices) {
  for (int i = d->links - 1; i >= 0; --i) {
    const int j = (int)d->order[i], parent = (int)d->parent[j];
    if (parent >= 0) matrices[parent] = cmac_plus_(matrices[parent].at, 1, matrices[j].at);
  }
}

static inline void cmac_static_(const cmac_dynamics* d, const double* q, double* torque) {
  double signals[1 + CMAC_WAVES * CMAC_MAX_JOINTS];
  signals[0] = 1;
  for (int j = 0; j < d->joints; ++j) {
    const double angle = cmac_angle_(d, q, j), centered = angle - (d->low[j] + d->high[j]) / 2;
    const double sine = sin(centered * d->wave[j]), cosine = cos(centered * d->wave[j]);
    const double along = (d->periodic[j] ? angle : cmac_clip_(angle, d->low[j], d->high[j])) - d->low[j];
    const double own[] = {d->periodic[j] ? 0 : centered, sine, cosine, 2 * sine * cosine, 1 - 2 * sine * sine};
    for (int k = 0; k < CMAC_WAVES; ++k) signals[1 + CMAC_WAVES * j + k] = own[k];
    torque[j] += cmac_tents_(d->fine + j * d->fine_cells, d->fine_cells, along * d->fine_density[j]) +
                 cmac_tents_(d->coarse + j * d->coarse_cells, d->coarse_cells, along * d->coarse_density[j]);
  }
  for (int j = 0, i = 0; j < d->joints; ++j)
    for (; i < (j + 1) * d->terms; ++i) {
      const double* f = d->factors + 4 * i;
      torque[j] += d->weights[i] * signals[(int)f[0]] * signals[(int)f[1]] * signals[(int)f[2]] * signals[(int)f[3]];
    }
}

/* A drive's velocity or acceleration, from the joints'. */
static inline double cmac_driven_(const cmac_dynamics* d, const double* x, int m) {
  double sum = 0;
  for (int j = 0; j < d->joints; ++j) sum += d->ratios[d->joints * m + j] * x[j] * d->scale[j];
  return sum;
}

/* For one drive, at a velocity in rad/s or m/s. */
static inline double cmac_friction_(const cmac_dynamics* d, int j, double velocity) {
  const double speed = fabs(velocity), place = (d->knots - 1) * speed / (speed + d->creep[j]);
  const double size = d->viscous[j] * speed + cmac_tents_(d->dry + j * d->knots, d->knots, place);
  return size < 0 || speed == 0 ? 0 : copysign(size, velocity);
}

/* Add the friction of all drives, or with `guides` the share of it that guiding takes over. */
static inline void cmac_rub_(const cmac_dynamics* d, const double* v, int guides, double* torque) {
  for (int m = 0, n = d->joints; m < d->drives; ++m) {
    double velocity = cmac_driven_(d, v, m), share = 1;
    if (guides) {
      velocity = cmac_clip_(velocity, -d->top_speed[m], d->top_speed[m]);
      const double ratio = velocity / d->onset[m], rise = ratio * ratio * ratio * ratio;
      share = d->assist[m] * rise / (1 + rise);
    }
    const double friction = share * cmac_friction_(d, m, velocity);
    for (int j = 0; j < n; ++j) torque[j] += d->shares[n * m + j] * friction;
  }
}

/* The torque that holds the arm at rest. */
static inline void cmac_gravity(const cmac_dynamics* d, const double* q, double kg, double* torque) {
  cmac_matrix loads[CMAC_MAX_JOINTS], twists[CMAC_MAX_JOINTS];
  cmac_move_(d, q, loads, twists);
  for (int j = 0; j < d->links; ++j) { /* Each pose becomes lift times the transpose of T h. */
    double own[4], placed[4];
    for (int k = 0; k < 4; ++k) own[k] = d->weight[4 * j + k] + kg * d->payload_weight[4 * j + k];
    for (int k = 0; k < 4; ++k) placed[k] = cmac_dot_(loads[j].at + 4 * k, own, 4);
    for (int i = 0; i < 16; ++i) loads[j].at[i] = d->lift[i / 4] * placed[i % 4];
  }
  cmac_gather_(d, loads);
  for (int j = 0; j < d->joints; ++j) torque[j] = d->links ? cmac_dot_(twists[j].at, loads[j].at, 16) : 0;
  cmac_return_(d, d->returned, torque, 1);
  cmac_static_(d, q, torque);
}

/* Row by row. It needs `links`. */
static inline void cmac_mass_matrix(const cmac_dynamics* d, const double* q, double kg, double* matrix) {
  cmac_matrix inertias[CMAC_MAX_JOINTS], twists[CMAC_MAX_JOINTS];
  const int n = d->links;
  cmac_bodies_(d, q, kg, inertias, twists);
  cmac_gather_(d, inertias);
  for (int i = 0; i < n * n; ++i) matrix[i] = 0;
  for (int k = 0; k < n; ++k) {
    const cmac_matrix momentum = cmac_times_(twists[k].at, inertias[k].at);
    for (int j = k; j >= 0; j = (int)d->parent[j])
      matrix[n * j + k] = matrix[n * k + j] = cmac_dot_(twists[j].at, momentum.at, 16);
  }
  for (int k = 0; k < n; ++k) cmac_return_(d, d->returned, matrix + k, n);
  for (int j = 0; j < n; ++j) {
    double* row = matrix + n * j;
    cmac_return_(d, d->included, row, 1);
    for (int m = 0; m < d->drives; ++m)
      for (int k = 0; k < n && d->shares[n * m + j]; ++k)
        row[k] += d->shares[n * m + j] * d->rotor[m] * d->ratios[n * m + k];
    for (int k = 0; k < n; ++k) row[k] *= d->scale[k];
  }
}

/* M a + coriolis, of the links alone. `a` may be null. */
static inline void cmac_inertial_(const cmac_dynamics* d, const double* q, const double* v, const double* a, double kg,
                                  double* torque) {
  cmac_matrix loads[CMAC_MAX_JOINTS], twists[CMAC_MAX_JOINTS], speeds[CMAC_MAX_JOINTS], changes[CMAC_MAX_JOINTS];
  const cmac_matrix rest = {{0}};
  cmac_bodies_(d, q, kg, loads, twists);
  for (int i = 0; i < d->links; ++i) {
    const int j = (int)d->order[i], parent = (int)d->parent[j];
    const double velocity = cmac_own_(d, v, j, 0);
    speeds[j] = cmac_plus_(parent < 0 ? rest.at : speeds[parent].at, velocity, twists[j].at);
    const cmac_matrix ahead = cmac_times_(speeds[j].at, twists[j].at), behind = cmac_times_(twists[j].at, speeds[j].at);
    const cmac_matrix swept = cmac_plus_(ahead.at, -1, behind.at), square = cmac_times_(speeds[j].at, speeds[j].at);
    changes[j] = cmac_plus_(parent < 0 ? rest.at : changes[parent].at, velocity, swept.at);
    if (a) changes[j] = cmac_plus_(changes[j].at, cmac_own_(d, a, j, 0), twists[j].at);
    const cmac_matrix acceleration = cmac_plus_(changes[j].at, 1, square.at);
    loads[j] = cmac_times_(acceleration.at, loads[j].at);
  }
  cmac_gather_(d, loads);
  for (int j = 0; j < d->links; ++j) torque[j] = cmac_dot_(twists[j].at, loads[j].at, 16);
  cmac_return_(d, d->returned, torque, 1);
}

/* The Coriolis and centrifugal torque. It needs `links`. */
static inline void cmac_coriolis(const cmac_dynamics* d, const double* q, const double* v, double kg, double* torque) {
  cmac_inertial_(d, q, v, NULL, kg, torque);
}

/* The torque that overcomes friction in steady motion. */
static inline void cmac_friction(const cmac_dynamics* d, const double* v, double* torque) {
  for (int j = 0; j < d->joints; ++j) torque[j] = 0;
  cmac_rub_(d, v, 0, torque);
}

/* The torque for this motion: the sum of the other terms. Without `links` its inertia is rough. */
static inline void cmac_torque(const cmac_dynamics* d, const double* q, const double* v, const double* a, double kg,
                               double* torque) {
  double inertial[CMAC_MAX_JOINTS];
  cmac_gravity(d, q, kg, torque);
  cmac_rub_(d, v, 0, torque);
  cmac_inertial_(d, q, v, a, kg, inertial);
  for (int j = 0; j < d->links; ++j) torque[j] += inertial[j];
  for (int m = 0, n = d->joints; m < d->drives; ++m) {
    const double rotor = d->rotor[m] * cmac_driven_(d, a, m);
    for (int j = 0; j < n; ++j) torque[j] += d->shares[n * m + j] * rotor;
  }
}

/* Whether gravity is known so well, all over the ranges, that friction holds a released arm. */
static inline int cmac_can_guide(const cmac_dynamics* d, double kg) { return d->guided[0] <= kg && kg <= d->guided[1]; }

/* The torque that lets a hand move the arm, and leaves it where it is put. Unless `cmac_can_guide`, it returns 0
 * and writes nothing. */
static inline int cmac_guide(const cmac_dynamics* d, const double* q, const double* v, double kg, double* torque) {
  if (!cmac_can_guide(d, kg)) return 0;
  cmac_gravity(d, q, kg, torque);
  cmac_rub_(d, v, 1, torque);
  return 1;
}

#endif
