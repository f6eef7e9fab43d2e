// C++ exceptions, which GCC builds on structured ones.
#include <cstdio>
#include <stdexcept>

struct Noisy {
    ~Noisy() { std::puts("destroyed"); }
};

static void descend(int depth)
{
    Noisy noisy;
    try {
        depth ? descend(depth - 1) : throw std::runtime_error("bottom");
    } catch (int) {
        std::puts("wrong handler");
    } catch (...) {
        std::puts("passing it on");
        throw;
    }
}

int main()
{
    try {
        descend(2);
    } catch (const std::exception &e) {
        std::puts(e.what());
    }
}
