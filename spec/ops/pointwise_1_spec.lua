require("spec.cases").describe("pointwise", 1, 4)
