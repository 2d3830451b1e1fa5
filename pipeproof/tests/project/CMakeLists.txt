cmake_minimum_required(VERSION 3.13)
project(sample C CXX)
add_library(right OBJECT scale.c straight.c window.cpp)
add_library(wrong OBJECT halve.c)
