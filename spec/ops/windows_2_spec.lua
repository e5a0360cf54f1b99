require("spec.cases").describe("windows", 2, 3)
