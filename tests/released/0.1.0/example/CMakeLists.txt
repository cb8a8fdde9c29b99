cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES CXX)

if(NOT TARGET bsp::api)
  find_package(bsp REQUIRED)
endif()

bsp_add_app(mean mean.cc)
bsp_add_app(mixture mixture.cc)
bsp_add_app(distinct distinct.cc)
bsp_add_app(pi pi.cc)
bsp_add_app(sparse_fit sparse_fit.cc)
bsp_add_app(influence influence.cc)
