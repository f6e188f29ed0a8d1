/* A model with the C binding of BMI 2.0: tanks on 3 rows of 4 nodes fill with rain, and each hour lose a tenth of their depth.
 * Its configuration is the first depth, and STEP is the step that it claims. It leaves null what it does not need. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 3, COLUMNS = 4, NODES = ROWS * COLUMNS };
typedef struct { double hours, depth[NODES]; float rain[NODES]; int updates; } Tanks;

/* The functions' places in the binding's table. */
enum {
    INITIALIZE, UPDATE, UPDATE_UNTIL, FINALIZE, INPUT_COUNT = 5, OUTPUT_COUNT, INPUT_NAMES, OUTPUT_NAMES,
    VAR_GRID, VAR_TYPE, VAR_UNITS, VAR_ITEMSIZE, VAR_NBYTES, VAR_LOCATION, CURRENT_TIME, END_TIME = 17, TIME_UNITS, TIME_STEP,
    GET_VALUE, SET_VALUE = 23, GRID_RANK = 25, GRID_SIZE, GRID_TYPE, GRID_SHAPE, GRID_SPACING, GRID_ORIGIN, FUNCTIONS = 41
};
typedef struct { Tanks *data; void *functions[FUNCTIONS]; } Bmi;

static const char *NAMES[] = {"water__depth", "update~count", "rain__rate"};
static int which(const char *name) { return !strcmp(name, NAMES[0]) ? 0 : !strcmp(name, NAMES[1]) ? 1 : 2; }
static int bytes(const char *name) { return (int[]){NODES * sizeof(double), sizeof(int), NODES * sizeof(float)}[which(name)]; }
static void *place(Tanks *own, const char *name) { return (void *[]){own->depth, &own->updates, own->rain}[which(name)]; }

static int initialize(Bmi *self, const char *path) {
    double depth = 0;
    FILE *file = path ? fopen(path, "r") : NULL;
    if (file && (fscanf(file, "%lf", &depth) != 1) | fclose(file)) return 1;
    self->data = calloc(1, sizeof(Tanks));
    self->data->hours = 100;
    for (int i = 0; i < NODES; i++) self->data->depth[i] = depth * (i + 1);
    return 0;
}

static int update_until(Bmi *self, double hours) {
    Tanks *own = self->data;
    for (int i = 0; i < NODES; i++) own->depth[i] += (hours - own->hours) * (1e-3 * own->rain[i] - 0.1 * own->depth[i]);
    own->hours = hours;
    own->updates++;
    return 0;
}

#define FUNCTION(name, work, ...) static int name(Bmi *self, ##__VA_ARGS__) { work; return 0; }
FUNCTION(update, update_until(self, self->data->hours + 1))
FUNCTION(finalize, free(self->data))
FUNCTION(input_count, *count = 1, int *count)
FUNCTION(output_count, *count = 2, int *count)
FUNCTION(input_names, strcpy(names[0], NAMES[2]), char **names)
FUNCTION(output_names, strcpy(names[0], NAMES[0]); strcpy(names[1], NAMES[1]), char **names)
FUNCTION(var_grid, *grid = 0, const char *name, int *grid)
FUNCTION(var_type, strcpy(type, ((char *[]){"real", "int", "float"})[which(name)]), const char *name, char *type)
FUNCTION(var_units, strcpy(units, ((char *[]){"meters", "1", "mm h-1"})[which(name)]), const char *name, char *units)
FUNCTION(var_itemsize, *count = which(name) ? 4 : 8, const char *name, int *count)
FUNCTION(var_nbytes, *count = bytes(name), const char *name, int *count)
FUNCTION(var_location, strcpy(location, which(name) == 1 ? "none" : "node"), const char *name, char *location)
FUNCTION(current_time, *time = self->data->hours, double *time)
FUNCTION(end_time, *time = 124, double *time)
FUNCTION(time_units, strcpy(units, "hours"), char *units)
FUNCTION(time_step, *step = getenv("STEP") ? strtof(getenv("STEP"), NULL) : 1, double *step)
FUNCTION(get_value, memcpy(into, place(self->data, name), bytes(name)), const char *name, void *into)
FUNCTION(set_value, memcpy(place(self->data, name), from, bytes(name)), const char *name, void *from)
FUNCTION(grid_rank, *rank = 2, int grid, int *rank)
FUNCTION(grid_size, *size = NODES, int grid, int *size)
FUNCTION(grid_type, strcpy(type, "uniform_rectilinear"), int grid, char *type)
FUNCTION(grid_shape, shape[0] = ROWS; shape[1] = COLUMNS, int grid, int *shape)
FUNCTION(grid_spacing, spacing[0] = 20; spacing[1] = 10, int grid, double *spacing)
FUNCTION(grid_origin, origin[0] = 7; origin[1] = 5, int grid, double *origin)

Bmi *register_bmi_tank(Bmi *model) {
    *model = (Bmi){NULL, {
        initialize, update, update_until, finalize, [INPUT_COUNT] = input_count, output_count, input_names, output_names,
        var_grid, var_type, var_units, var_itemsize, var_nbytes, var_location, current_time, [END_TIME] = end_time, time_units,
        time_step, get_value, [SET_VALUE] = set_value, [GRID_RANK] = grid_rank, grid_size, grid_type, grid_shape, grid_spacing, grid_origin,
    }};
    return model;
}
