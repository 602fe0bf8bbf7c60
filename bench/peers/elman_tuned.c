/* elman.c after profiling, still with fixed sizes and no guards. N must be a power of two from 4 up.
 *
 * - Arrays are aligned vectors, in GCC's portable notation, and sums stay in registers.
 * - RTRL makes one pass over the sensitivities, in place, which also adds the direct effect and moves the weights.
 * - BPTT keeps W itself beside its transpose, so that the backward pass has no sums across a vector.
 */
#include <math.h>
#include <string.h>

#ifdef __AVX512F__
enum { WIDEST = 8, SUMS = 16 };
#elif defined __AVX__
enum { WIDEST = 4, SUMS = 8 };
#else
enum { WIDEST = 2, SUMS = 8 };
#endif
#define MIN(a, b) ((int)(a) < (int)(b) ? (int)(a) : (int)(b))
#define UNROLLED _Pragma("GCC unroll 16")

enum { INPUTS = 4, SOURCES = N + INPUTS + 1, WINDOW = 16, LANES = MIN(N, WIDEST), PACKS = N / LANES };
enum { COLUMNS = MIN(PACKS, SUMS / 4), ROWS = MIN(N, SUMS / COLUMNS) }; /* of a tile, whose columns are packs */

typedef double pack __attribute__((vector_size(8 * LANES)));
typedef union {
    pack packs[PACKS];
    double at[N];
} row;

/* out = the sum of x[j] rows[j]. Narrow rows get several sums, or each addition would wait for the last. */
static inline void combine(row *restrict out, const double *restrict x, const row *restrict rows, const int count) {
    enum { WAYS = PACKS < 4 ? 4 : 1 };
    pack sums[WAYS][PACKS] = {0};
    UNROLLED for (int j = 0; j < count; j++) {
        UNROLLED for (int c = 0; c < PACKS; c++) sums[j % WAYS][c] += x[j] * rows[j].packs[c];
    }
    UNROLLED for (int c = 0; c < PACKS; c++) {
        out->packs[c] = sums[0][c];
        UNROLLED for (int way = 1; way < WAYS; way++) out->packs[c] += sums[way][c];
    }
}

/* Fills z = [h, x, 1] and the slopes, advances h, and returns the output. */
static inline double forward(const row *w, const double *v, const double *x, double *z, row *h, row *slopes) {
    row drives;
    double y = v[N];
    memcpy(z, h, sizeof *h);
    memcpy(z + N, x, INPUTS * sizeof *x);
    z[SOURCES - 1] = 1;
    combine(&drives, z, w, SOURCES);
#pragma omp simd simdlen(LANES)
    for (int i = 0; i < N; i++) h->at[i] = 1 - 2 / (1 + exp(2 * drives.at[i]));
    for (int c = 0; c < PACKS; c++) slopes->packs[c] = 1 - h->packs[c] * h->packs[c];
    for (int i = 0; i < N; i++) y += v[i] * h->at[i];
    return y;
}

/* Gives the rate times the derivative by h, and moves the readout. */
static inline void update_readout(double *restrict v, const row *h, double step, row *eps) {
    for (int i = 0; i < N; i++) eps->at[i] = step * v[i], v[i] -= step * h->at[i];
    v[N] -= step;
}

void rtrl(double *weights, double *restrict v, const double *X, const double *D, double *restrict Y, long ticks, double rate) {
    static row w[SOURCES], p[SOURCES][N], jacobian[N] /* transposed */, direct[N];
    row h = {0}, slopes, eps;
    double z[SOURCES];
    memcpy(w, weights, sizeof w);
    memset(p, 0, sizeof p);
    for (long t = 0; t < ticks; t++) {
        Y[t] = forward(w, v, X + INPUTS * t, z, &h, &slopes);
        update_readout(v, &h, rate * (Y[t] - D[t]), &eps);
        for (int l = 0; l < N; l++) {
            direct[l].at[l] = slopes.at[l];
            for (int c = 0; c < PACKS; c++) jacobian[l].packs[c] = w[l].packs[c] * slopes.packs[c];
        }
        for (int j = 0; j < SOURCES; j++)
            for (int left = 0; left < PACKS; left += COLUMNS) {
                pack before[N][COLUMNS], moves[COLUMNS] = {0};
                UNROLLED for (int l = 0; l < N; l++) {
                    UNROLLED for (int c = 0; c < COLUMNS; c++) before[l][c] = p[j][l].packs[left + c];
                }
                for (int top = 0; top < N; top += ROWS) {
                    pack sums[ROWS][COLUMNS];
                    UNROLLED for (int k = 0; k < ROWS; k++) {
                        UNROLLED for (int c = 0; c < COLUMNS; c++) sums[k][c] = z[j] * direct[top + k].packs[left + c];
                    }
#pragma GCC unroll 8
                    for (int l = 0; l < N; l++) {
                        UNROLLED for (int k = 0; k < ROWS; k++) {
                            UNROLLED for (int c = 0; c < COLUMNS; c++) sums[k][c] += jacobian[l].at[top + k] * before[l][c];
                        }
                    }
                    UNROLLED for (int k = 0; k < ROWS; k++) {
                        UNROLLED for (int c = 0; c < COLUMNS; c++)
                            moves[c] += eps.at[top + k] * (p[j][top + k].packs[left + c] = sums[k][c]);
                    }
                }
                UNROLLED for (int c = 0; c < COLUMNS; c++) w[j].packs[left + c] -= moves[c];
            }
    }
    memcpy(weights, w, sizeof w);
}

void bptt(double *weights, double *restrict v, const double *X, const double *D, double *restrict Y, long ticks, double rate) {
    static row w[SOURCES], back[N];
    row h = {0}, slopes[WINDOW] = {0}, deltas[WINDOW], eps;
    double zs[WINDOW][SOURCES] = {{0}};
    memcpy(w, weights, sizeof w);
    for (long t = 0; t < ticks; t++) {
        Y[t] = forward(w, v, X + INPUTS * t, zs[t % WINDOW], &h, &slopes[t % WINDOW]);
        update_readout(v, &h, rate * (Y[t] - D[t]), &eps);
        for (int i = 0; i < N; i++)
            for (int l = 0; l < N; l++) back[i].at[l] = w[l].at[i];
        for (int age = 0; age < WINDOW; age++) {
            unsigned s = (unsigned)(t - age) % WINDOW;
            for (int c = 0; c < PACKS; c++) deltas[s].packs[c] = eps.packs[c] * slopes[s].packs[c];
            if (age < WINDOW - 1) combine(&eps, deltas[s].at, back, N);
        }
        for (int c = 0; c < PACKS; c++)
            for (int j = 0; j < SOURCES; j++) {
                pack sums[2] = {w[j].packs[c]};
                UNROLLED for (int s = 0; s < WINDOW; s++) sums[s % 2] -= zs[s][j] * deltas[s].packs[c];
                w[j].packs[c] = sums[0] + sums[1];
            }
    }
    memcpy(weights, w, sizeof w);
}
