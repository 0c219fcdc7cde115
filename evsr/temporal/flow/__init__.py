"""Motion by contrast maximisation: section 3.2 of Xiang et al. (2022), and step 1 of their Algorithm 1.

| Paper            | Step                                                        | Module      |
|------------------|-------------------------------------------------------------|-------------|
|                  | A stream in, windows with their motion out; start here      | `tracking`  |
|                  | How long each window is                                     | `windowing` |
| Eqs. 2 and 3     | Warping, and the variance of the warped image               | `contrast`  |
| Eq. 4            | Nelder-Mead                                                 | `contrast`  |
| Eq. 4            | Where the search starts, and whether to believe it          | `motion`    |
|                  | `--motion local`: a slide and a turn for each region        | `regions`   |
| Table 1          | Variance and gradient of the warped image                   | `sharpness` |
|                  | The rows of `--motion-csv`                                  | `table`     |
"""
