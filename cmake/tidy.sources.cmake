# Renamed files that sources.cmake still lists.
list(FILTER policy_sources EXCLUDE REGEX "review/look.c|git/(reach|source).c|tools/table.c")
list(FILTER sandbox_sources EXCLUDE REGEX
     "warden/(snapshot/(pairs|tree)|review/essence|git/(files|objects|vet|view)).c")

add_sources(policy/base pairs.c resolve.c seen.c)
add_sources(policy/git enclosing.c includes.c)
add_sources(policy/review inspect.c)
add_sources(policy/tools tools.c)
add_sources(sandbox/warden/git index_trim.c stubs.c submodules.c swap.c transfer.c)
add_sources(sandbox/warden/review normalise.c)
add_sources(sandbox/warden/snapshot write_tree.c)
