cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES CXX)

# Outside the checkout, put its path in place of ../..
if(NOT TARGET bsp::api)
  add_subdirectory(../.. bsp EXCLUDE_FROM_ALL)
endif()

bsp_add_app(mean mean.cc)
bsp_add_app(mixture mixture.cc)
