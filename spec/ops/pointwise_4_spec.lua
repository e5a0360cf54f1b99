require("spec.cases").describe("pointwise", 4, 4)
