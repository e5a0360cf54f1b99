require("spec.cases").describe("layers", 2, 2)
