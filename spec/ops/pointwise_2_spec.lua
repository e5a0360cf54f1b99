require("spec.cases").describe("pointwise", 2, 4)
