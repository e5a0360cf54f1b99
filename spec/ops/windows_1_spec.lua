require("spec.cases").describe("windows", 1, 3)
