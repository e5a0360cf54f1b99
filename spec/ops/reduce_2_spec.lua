require("spec.cases").describe("reduce", 2, 3)
