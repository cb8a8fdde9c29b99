"""A mistake that would give a wrong answer does not compile, and the error says what to write."""

import re
import subprocess
from pathlib import Path

import pytest
from harness.build import BSP_RUN, plugin

INCLUDE = Path(__file__).resolve().parents[2] / "runtime/include"

SOUND = """
#include <bsp/graph.h>
using namespace bsp;
struct App {
  struct State { int n; };
  struct Partial { Sum<int> n; };
  Partial compute(const Table&, const State&, Context&) const;
  Next update(State&, const Partial&, Context&) const;
  void finish(const State&, Output&) const;
};
struct Stateful : App { struct Shard {}; using Message = int; };
struct Program {
  using Value = int;
  using Message = Min<int>;
  struct Aggregate {};
  template <class Self> void compute(Vertex<Self>&, int) const;
};
"""
CACHE = "struct Cache { int n; };"
RESTORE = "void restore(const Table&, const State&, Cache&, Context&) const;"
COMPUTE = "Partial compute(const Table&, Cache&, const State&, Context&) const;"

# What an app adds to a sound one or replaces in it, and what the compiler must say.
MISTAKES = [
    ("App", "Next update(State, const Partial&, Context&) const;", "update() lacks an &"),
    ("App", "Next update(auto, const auto&, Context&) const;", "update() lacks an &"),
    ("App", "Next update(State, Results<Partial>&, Context&) const;", "update() lacks an &"),
    ("App", "Next update(State&, const Partial&, Context) const;", "update() lacks an &"),
    (
        "App",
        "void compute(const Table&, const State&, Partial, Context&) const;",
        "compute() lacks",
    ),
    ("App", "void combine(Partial, const Partial&) const;", "Write: void combine(Partial& into"),
    ("App", "void finish(const State&, Output) const;", "finish() lacks an &"),
    ("App", "void write(const Table&, const State&, PartFile, Context&) const;", "write() lacks"),
    ("App", "struct Options { void declare(Flags); } options;", "declare() lacks an &"),
    ("App", "using Broadcast = State; void broadcast(const State&, State) const;", "lacks an &"),
    ("App", CACHE + COMPUTE + RESTORE.replace("Cache&", "Cache"), "restore() lacks an &"),
    ("App", CACHE + RESTORE + COMPUTE.replace("Cache&", "Cache"), "compute() lacks an &"),
    ("App", "private: State init(Context&) const;", "init() must be public"),
    ("App", "State init(int) const; State init() const;", "of the form: State init("),
    ("App", "private: Table load(Table, Context&) const;", "load() must be public"),
    ("App", "private: static constexpr Input kInput = Input::kNone;", "kInput must be public"),
    (
        "App",
        "class Watch { void after_step(Context&); }; Watch worker_observers() const;",
        "after_step() must be public",
    ),
    (
        "Stateful",
        "Partial compute(auto&, const State&, Context&) const;"
        "void combine_messages(int, int) const;",
        "combine_messages() lacks an &",
    ),
    (
        "Stateful",
        "Partial compute(Partition<Self>, const State&, Context&) const;",
        "bsp::Partition<App>&",
    ),
    ("Program", "void finish(const Aggregate&, Output) const;", "finish() lacks an &"),
    ("Program", "private: int cell(int) const;", "cell() must be public"),
    ("Program", "private: static constexpr GraphTraits kTraits{};", "kTraits must be public"),
]


def compile_errors(source, *options):
    words = ["g++", "-std=c++20", f"-I{INCLUDE}", *options, "-xc++", "-"]
    return subprocess.run(words, input=source, capture_output=True, text=True).stderr


@pytest.fixture(scope="module")
def failed_assertions():
    """By the number of the mistake. All are in one source, since each compilation takes seconds."""
    source = SOUND
    for number, (base, members, _) in enumerate([*MISTAKES, ("App", "", ""), ("Program", "", "")]):
        name = f"Case{number}"
        app = f"detail::graph::VertexApp<{name}>" if base == "Program" else name
        source += f"struct {name} : {base} {{ using Self = {name}; {members} }};\n"
        source += f'void* make{name}() {{ return new detail::Adapter<{app}>("", ""); }}\n'
    failed, number = {}, None
    for line in compile_errors(source, "-fsyntax-only").splitlines():
        if found := re.search(r"In instantiation of .*Case(\d+)", line):
            number = int(found[1])
        if "error: static assertion failed" in line:
            failed.setdefault(number, line)
    return failed


@pytest.mark.parametrize("number", range(len(MISTAKES)))
def test_the_first_error_says_what_to_write(failed_assertions, number):
    _, members, advice = MISTAKES[number]
    assert advice in failed_assertions.get(number, ""), members


def test_only_the_mistakes_fail(failed_assertions):
    assert set(failed_assertions) == set(range(len(MISTAKES)))


@pytest.mark.parametrize("option", ["-ffast-math", "-ffinite-math-only"])
def test_fast_math_is_refused(option):
    assert "without -ffast-math" in compile_errors("#include <bsp/bsp.h>", "-M", option)


@pytest.mark.parametrize(
    "app, found, absent",
    [(plugin("mixture"), "init", "combine"), (plugin("vertex_probe"), "cell", "kTraits")],
)
def test_a_plugins_help_lists_the_members_that_were_found(app, found, absent):
    text = subprocess.check_output([BSP_RUN, app, "--help"], text=True)
    lists = re.search(r"Optional members found:(.*)Not found:(.*?)\n\n", text, re.S).groups()
    has, lacks = (set(re.findall(r"\w+", each)) for each in lists)
    assert found in has - lacks and absent in lacks - has
