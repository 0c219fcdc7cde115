"""What both default methods share: estimate the scene's rate field, then let a virtual sensor fire.

| Module       | Step                                                       |
|--------------|------------------------------------------------------------|
| `tracks`     | Events regrouped by pixel and polarity                     |
| `features`   | What each event sees of its neighbours                     |
| `network`    | From that to a few numbers                                 |
| `kernels`    | Those numbers as the event's part of the field             |
| `footprints` | The kernels on the virtual sensor's pixels, in time order  |
| `firing`     | From the field to events                                   |
| `pacing`     | From those to the input's rate curve                       |

`synthesis` runs these over a stream, in the blocks that `pieces` cuts.
"""
