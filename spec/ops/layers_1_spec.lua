require("spec.cases").describe("layers", 1, 2)
