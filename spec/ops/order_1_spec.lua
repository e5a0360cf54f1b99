require("spec.cases").describe("order", 1, 2)
