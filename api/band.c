#include "api/band.h"

const Field band_fields[] = {
    {"p10", FIELD_NUMBER, "The 10th percentile over the runs.", LIST},
    {"median", FIELD_NUMBER, "The median.", LIST},
    {"p90", FIELD_NUMBER, "The 90th percentile.", LIST},
    {"mean", FIELD_NUMBER, "The mean.", LIST},
    {0},
};

json_t *band_json(Band band) {
    size_t points = (size_t)band.points;
    return JSON_OF(
        {"p10", json_doubles(band.p10, points)}, {"median", json_doubles(band.median, points)},
        {"p90", json_doubles(band.p90, points)}, {"mean", json_doubles(band.mean, points)});
}

const Field band_point_fields[] = {
    {"p10", FIELD_NUMBER, "The 10th percentile over the runs."},
    {"median", FIELD_NUMBER, "The median."},
    {"p90", FIELD_NUMBER, "The 90th percentile."},
    {"mean", FIELD_NUMBER, "The mean."},
    {0},
};

json_t *band_point_json(Context *cx, Matrix samples, int column) {
    Band band = stats_band(cx, mat_block(cx, samples, 0, column, samples.rows, 1));
    return JSON_OF({"p10", json_double(*band.p10)}, {"median", json_double(*band.median)},
                   {"p90", json_double(*band.p90)}, {"mean", json_double(*band.mean)});
}
