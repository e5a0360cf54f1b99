require("spec.cases").describe("order", 2, 2)
