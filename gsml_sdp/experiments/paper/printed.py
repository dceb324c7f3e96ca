"""Table 1 as the paper prints it: the mean and deviation of test accuracy, in per cent."""

import pandas as pd

PRINTED_METHODS = ("gsml", "sml", "xing-root", "lmnn", "euclidean")

_ROWS = {
    "wine": ((96.45, 1.97), (95.00, 1.46), (91.06, 3.12), (94.74, 1.95), (88.76, 2.85)),
    "breast": ((90.89, 2.71), (88.12, 2.97), (84.16, 5.01), (87.37, 1.16), (83.82, 5.21)),
    "pima": ((64.25, 3.06), (61.31, 3.26), (56.59, 1.84), (64.38, 3.90), (59.67, 2.75)),
    "iris": ((97.53, 2.31), (96.22, 1.94), (95.09, 3.76), (96.73, 3.22), (93.87, 3.34)),
    "ionosphere": ((75.21, 3.50), (70.05, 2.95), (59.95, 3.17), (74.95, 4.57), (60.82, 3.77)),
    "balance": ((84.21, 3.09), (77.51, 3.21), (84.01, 3.02), (84.80, 3.71), (66.21, 3.02)),
}

PRINTED = pd.DataFrame(
    {"data": data, "method": method, "accuracy": accuracy, "deviation": deviation}
    for data, row in _ROWS.items()
    for method, (accuracy, deviation) in zip(PRINTED_METHODS, row, strict=True)
).set_index(["data", "method"])
