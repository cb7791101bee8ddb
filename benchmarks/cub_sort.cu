// The peer in sorting.py: CUB's SortPairs, captured once as a graph and replayed.

#include <cub/cub.cuh>

// Sorts the host arrays in place, and returns milliseconds a sort, or -1 after a CUDA error.
extern "C" float cub_sort_pairs(unsigned* keys, unsigned* values, int count, int bits, int repeats) {
    size_t bytes = sizeof(unsigned) * count, scratch_bytes = 0;
    unsigned* arrays[4];
    for (auto& array : arrays) cudaMalloc(&array, bytes);
    cudaMemcpy(arrays[0], keys, bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(arrays[2], values, bytes, cudaMemcpyHostToDevice);

    cudaStream_t stream;
    cudaStreamCreate(&stream);
    void* scratch = nullptr;
    auto sort = [&] {
        cub::DeviceRadixSort::SortPairs(
            scratch, scratch_bytes, arrays[0], arrays[1], arrays[2], arrays[3], count, 0, bits, stream);
    };
    sort();  // with no scratch, this only asks for its size
    cudaMalloc(&scratch, scratch_bytes);

    cudaGraph_t graph;
    cudaGraphExec_t replay;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    sort();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&replay, graph, 0);

    cudaEvent_t marks[2];
    for (auto& mark : marks) {  // the first round is the warm-up
        cudaEventCreate(&mark);
        for (int i = 0; i < repeats; i++) cudaGraphLaunch(replay, stream);
        cudaEventRecord(mark, stream);
    }
    cudaStreamSynchronize(stream);
    float milliseconds = 0;
    cudaEventElapsedTime(&milliseconds, marks[0], marks[1]);

    cudaMemcpy(keys, arrays[1], bytes, cudaMemcpyDeviceToHost);
    cudaMemcpy(values, arrays[3], bytes, cudaMemcpyDeviceToHost);
    cudaGraphExecDestroy(replay);
    cudaGraphDestroy(graph);
    for (auto array : arrays) cudaFree(array);
    cudaFree(scratch);
    return cudaGetLastError() == cudaSuccess ? milliseconds / repeats : -1;
}
