require("spec.cases").describe("reduce", 3, 3)
