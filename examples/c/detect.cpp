// Finds the objects in a detector's head. `run` suits any operator: it asks what the results will
// be, and allocates them.

#include <rifflebox.h>

#include <cstddef>
#include <iostream>
#include <stdexcept>
#include <vector>

struct Result {
    RiffleboxSpec spec;
    std::vector<std::byte> bytes;

    template <typename T>
    const T* data() const {
        return reinterpret_cast<const T*>(bytes.data());
    }
};

void check(RiffleboxStatus status) {
    if (status != RIFFLEBOX_STATUS_OK) throw std::runtime_error(rifflebox_last_error());
}

std::vector<Result> run(const char* name, const std::vector<RiffleboxArgument>& arguments) {
    RiffleboxCall call{name, arguments.data(), arguments.size(), nullptr};
    RiffleboxSpec specs[8];
    size_t count, rows;
    check(rifflebox_result_specs(&call, specs, 8, &count));

    std::vector<Result> results(count);
    std::vector<DLTensor> tensors(count);
    std::vector<const DLTensor*> pointers;
    for (size_t i = 0; i < count; i++) {
        auto& [spec, bytes] = results[i] = {specs[i], std::vector<std::byte>(specs[i].bytes)};
        tensors[i] = {bytes.data(), {kDLCPU, 0}, spec.ndim, spec.dtype, spec.shape, nullptr, 0};
        pointers.push_back(&tensors[i]);
    }
    check(rifflebox_run(&call, pointers.data(), count, &rows));
    return results;
}

int main() {
    // As YOLOv8 gives it: the centre, the size and 80 scores, for each of 8,400 anchors.
    int64_t shape[] = {1, 84, 8400};
    std::vector<float> values(84 * 8400);
    auto add = [&](int anchor, float x, int label, float score) {
        float box[] = {x, 100, 40, 20};
        for (int side = 0; side < 4; side++) values[side * 8400 + anchor] = box[side];
        values[(4 + label) * 8400 + anchor] = score;
    };
    add(10, 100, 2, 0.8f);
    add(11, 102, 2, 0.9f);
    add(5000, 300, 16, 0.7f);
    DLTensor head{values.data(), {kDLCPU, 0}, 3, {kDLFloat, 32, 1}, shape, nullptr, 0};

    auto found =
        run("detect", {rifflebox_tensor("head", &head), rifflebox_integer("max_output", 9)});
    auto boxes = found[0].data<float>(), scores = found[1].data<float>();
    auto classes = found[2].data<int64_t>(), counts = found[4].data<int64_t>();
    for (int64_t i = 0; i < counts[0]; i++) {
        std::cout << "class " << classes[i] << ", score " << scores[i] << ", from x "
                  << boxes[4 * i] << " to " << boxes[4 * i + 2] << '\n';
    }

    try {
        run("detect", {rifflebox_tensor("head", &head), rifflebox_text("max_output", "few")});
    } catch (const std::runtime_error& error) {
        std::cout << error.what() << '\n';
    }
}
