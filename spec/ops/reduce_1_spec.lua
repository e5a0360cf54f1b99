require("spec.cases").describe("reduce", 1, 3)
