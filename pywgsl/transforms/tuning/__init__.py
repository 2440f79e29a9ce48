"""Makes a plain `threads` loop as fast as one that was tuned by hand.

All of it rests on one rule of the language: iterations are independent, so they may run in any
order and be interleaved. `jit/tuner.py` calls the passes once arrays are laid out:

1. `accesses` gives each load and each position a variable, for the other passes to move and merge.
2. `unrolling` writes out short loops, and later repeats the bodies of the others.
3. `hoisting` moves invariants out of loops, and loads out of branches.
4. `values` finds equal integers and equal loads, and computes each position from an earlier one.
5. `registers` keeps an element in a variable while a loop updates it.
6. `lanes` gives each thread four iterations, and `vectors` makes one access of their four.
7. `atomics` combines atomics in a thread, in a subgroup and in workgroup memory.

`schedule` then says how many threads the launch needs.
"""
