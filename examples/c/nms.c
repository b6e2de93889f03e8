// Drops the boxes that overlap better ones, in a table that also holds their scores.

#include <math.h>
#include <rifflebox.h>
#include <stdio.h>

int main(void) {
    float table[3][5] = {{0, 0, 10, 10, 0.8f}, {1, 0, 11, 10, 0.9f}, {50, 50, 60, 60, 0.7f}};
    int64_t shape[] = {3, 4}, strides[] = {5, 1}, kept[3];
    DLDevice cpu = {kDLCPU, 0};
    DLDataType float32 = {kDLFloat, 32, 1}, int64 = {kDLInt, 64, 1};
    DLTensor boxes = {table, cpu, 2, float32, shape, strides, 0};
    DLTensor scores = {table, cpu, 1, float32, shape, strides, 4 * sizeof(float)};
    DLTensor indices = {kept, cpu, 1, int64, shape, NULL, 0};

    RiffleboxArgument arguments[] = {
        rifflebox_tensor("boxes", &boxes),
        rifflebox_tensor("scores", &scores),
        rifflebox_number("iou_threshold", 0.5),
    };
    RiffleboxCall call = {"nms", arguments, 3, NULL};
    const DLTensor* results[] = {&indices};
    size_t rows;
    if (rifflebox_run(&call, results, 1, &rows) != RIFFLEBOX_STATUS_OK) {
        fprintf(stderr, "%s\n", rifflebox_last_error());
        return 1;
    }
    for (size_t row = 0; row < rows; row++) printf("kept box %d\n", (int)kept[row]);

    table[2][4] = NAN;
    RiffleboxStatus status = rifflebox_run(&call, results, 1, &rows);
    printf("status %d: %s\n", (int)status, rifflebox_last_error());
    return 0;
}
