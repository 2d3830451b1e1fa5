// Checks two files, as a compiler would check what it holds before and after its pipeliner.

#include <fstream>
#include <iostream>
#include <iterator>
#include <memory>
#include <string>

#include <pipeproof.h>

static std::string contents(const char *path) {
    std::ifstream file(path);
    return {std::istreambuf_iterator<char>(file), {}};
}

int main(int argc, char **argv) {
    if (argc != 3) {
        std::cerr << "usage: check BEFORE AFTER\n";
        return PIPEPROOF_BAD_INPUT;
    }
    const std::string before = contents(argv[1]), after = contents(argv[2]);
    char *json = nullptr;
    const int status = pipeproof_check(before.c_str(), after.c_str(), R"({"timeout": 30})", nullptr, &json);
    const std::unique_ptr<char, decltype(&pipeproof_free)> owner(json, pipeproof_free);
    std::cout << json << '\n';
    return status;
}
