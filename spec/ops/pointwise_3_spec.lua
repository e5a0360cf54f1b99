require("spec.cases").describe("pointwise", 3, 4)
