/* An Elman network with 4 inputs and 1 output that learns by SGD on every tick, as one would first write it in C: plain
 * loops, sizes that are fixed when it is compiled, and no guards. elman_tuned.c is the same with more care.
 *
 * Compile it with -DN=units, and -DREAL=float for single precision. `w` holds the transposes of W and U, then b, and `v` is
 * [V c]. Each call is a sequence of its own.
 */
#include <math.h>
#include <string.h>

#ifndef REAL
#define REAL double
#endif
typedef REAL real;
#define EXP(x) _Generic((x), float: expf, double: exp)(x)

enum { INPUTS = 4, SOURCES = N + INPUTS + 1, WEIGHTS = SOURCES * N, WINDOW = 16 };

/* Fills z = [h, x, 1], advances h, and returns the output. */
static inline real forward(real w[SOURCES][N], const real *v, const real *x, real *z, real *h) {
    real drives[N] = {0}, y = v[N];
    memcpy(z, h, sizeof drives);
    memcpy(z + N, x, INPUTS * sizeof *x);
    z[SOURCES - 1] = 1;
    for (int j = 0; j < SOURCES; j++)
        for (int i = 0; i < N; i++) drives[i] += w[j][i] * z[j];
    for (int i = 0; i < N; i++) h[i] = 1 - 2 / (1 + EXP(2 * drives[i]));
    for (int i = 0; i < N; i++) y += v[i] * h[i];
    return y;
}

static inline void update_readout(real *v, const real *h, real step) {
    for (int i = 0; i < N; i++) v[i] -= step * h[i];
    v[N] -= step;
}

void rtrl(real w[restrict SOURCES][N], real *restrict v, const real *X, const real *D, real *restrict Y, long ticks, real rate) {
    static real sensitivities[2][N][WEIGHTS] __attribute__((aligned(64)));
    real h[N] = {0}, z[SOURCES], *weights = (real *)w;
    memset(sensitivities, 0, sizeof sensitivities);
    for (long t = 0; t < ticks; t++) {
        real(*restrict before)[WEIGHTS] = sensitivities[t & 1], (*restrict after)[WEIGHTS] = sensitivities[~t & 1];
        Y[t] = forward(w, v, X + INPUTS * t, z, h);
        real step = rate * (Y[t] - D[t]);
        for (int k = 0; k < N; k++) {
            real slope = 1 - h[k] * h[k], jacobian[N];
            for (int l = 0; l < N; l++) jacobian[l] = slope * w[l][k];
            for (int p = 0; p < WEIGHTS; p++) {
                real sum = 0;
#pragma GCC unroll 16
                for (int l = 0; l < N; l++) sum += jacobian[l] * before[l][p];
                after[k][p] = sum;
            }
            for (int j = 0; j < SOURCES; j++) after[k][j * N + k] += slope * z[j];
        }
        for (int p = 0; p < WEIGHTS; p++) {
            real sum = 0;
#pragma GCC unroll 16
            for (int k = 0; k < N; k++) sum += v[k] * after[k][p];
            weights[p] -= step * sum;
        }
        update_readout(v, h, step);
    }
}

void bptt(real w[restrict SOURCES][N], real *restrict v, const real *X, const real *D, real *restrict Y, long ticks, real rate) {
    real h[N] = {0}, zs[WINDOW][SOURCES] = {{0}}, slopes[WINDOW][N] = {{0}}, deltas[WINDOW][N];
    for (long t = 0; t < ticks; t++) {
        Y[t] = forward(w, v, X + INPUTS * t, zs[t % WINDOW], h);
        real step = rate * (Y[t] - D[t]), eps[N];
        for (int i = 0; i < N; i++) slopes[t % WINDOW][i] = 1 - h[i] * h[i], eps[i] = step * v[i];
        for (int age = 0; age < WINDOW; age++) {
            int s = (t + WINDOW - age) % WINDOW;
            for (int i = 0; i < N; i++) deltas[s][i] = eps[i] * slopes[s][i];
            for (int l = 0; l < N; l++) {
                real sum = 0;
                for (int i = 0; i < N; i++) sum += w[l][i] * deltas[s][i];
                eps[l] = sum;
            }
        }
        for (int j = 0; j < SOURCES; j++)
            for (int s = 0; s < WINDOW; s++)
                for (int i = 0; i < N; i++) w[j][i] -= zs[s][j] * deltas[s][i];
        update_readout(v, h, step);
    }
}
