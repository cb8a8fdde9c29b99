#pragma once

namespace bsp::deploy {

// glibc's exp, log, pow and cos round differently on processors with and without fused
// multiply-add, and it chooses as a program is loaded. Unless it has been told to choose the code
// that every processor can run, this tells it, and starts the command again in the same process.
void use_same_math_everywhere(char** argv);

}  // namespace bsp::deploy
