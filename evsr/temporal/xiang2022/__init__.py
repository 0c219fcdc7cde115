"""Xiang, Zhu, Li, Tian and Huang (2022), "Temporal up-sampling for asynchronous events".

| Paper               | Step                                                  | Module                |
|---------------------|-------------------------------------------------------|-----------------------|
| Algorithm 1, eq. 1  | Both steps in order; start here                       | `algorithm`           |
| Eqs. 2 to 4         | Step 1: the motion, by contrast maximisation          | `evsr.temporal.flow`  |
|                     | Which events are scene, and which background          | `scene`               |
| Eq. 2, threshold φ  | Trajectories, main or noise                           | `trajectories`        |
| Eqs. 5 and 8        | The Hawkes process, by Ogata's thinning               | `processes`           |
| Eq. 6               | The self-correcting process                           | `processes`           |
| Eq. 9, section 7.1  | Every parameter of those processes, from `--rate`     | `intensity`           |
| Eq. 7               | Step 2: a process on each trajectory, and their union | `sampling`            |

`pieces` bounds memory. docs/xiang-2022.md lists every departure from the paper.
"""
