// The exact sum of float32 values in OpenCL, on the first device. docs/cpp.md says how to build it.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static void check(cl_int status)
{
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "OpenCL error %d\n", status);
    exit(1);
}

static cl_mem upload(cl_context context, void *data, size_t bytes)
{
    cl_int status;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, data, &status);
    check(status);
    return buffer;
}

int main(void)
{
    // Added from left to right in float32, these give 0.
    float values[] = {0x1p100f, 0x1p-149f, -0x1p100f}, sum = 0;
    const cl_ulong n = sizeof values / sizeof *values;
    cl_ulong zeros[136] = {0};  // scratch enough for every type; the kernels leave it zero

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    check(status);

    // With no -DRL_ flags, a float32 sum. The sources are read from the current folder.
    const char *source = "#include \"kernel.cl\"\n";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status);
    check(clBuildProgram(program, 1, &device, "-I . -DBINNED_ITEMS=256", NULL, NULL));
    cl_kernel reduce = clCreateKernel(program, "exact_reduce", &status);
    check(status);
    cl_kernel finish = clCreateKernel(program, "exact_finish", &status);
    check(status);

    cl_mem x = upload(context, values, sizeof values);
    cl_mem scratch = upload(context, zeros, sizeof zeros);
    cl_mem result = upload(context, &sum, sizeof sum);
    check(clSetKernelArg(reduce, 0, sizeof x, &x));
    check(clSetKernelArg(reduce, 1, sizeof n, &n));
    check(clSetKernelArg(reduce, 2, sizeof scratch, &scratch));
    check(clSetKernelArg(finish, 0, sizeof scratch, &scratch));
    check(clSetKernelArg(finish, 1, sizeof result, &result));

    const size_t group = 256, items = 64 * group, one = 1;
    check(clEnqueueNDRangeKernel(queue, reduce, 1, NULL, &items, &group, 0, NULL, NULL));
    check(clEnqueueNDRangeKernel(queue, finish, 1, NULL, &one, &one, 0, NULL, NULL));
    check(clEnqueueReadBuffer(queue, result, CL_TRUE, 0, sizeof sum, &sum, 0, NULL, NULL));
    printf("%g\n", sum);
    return 0;
}
