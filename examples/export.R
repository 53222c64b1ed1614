# Writes cohort.csv from `rotterdam` of R's survival package: 2,982 women of the Rotterdam tumour
# bank (Royston and Altman 2013, BMC Medical Research Methodology 13:33).
women <- survival::rotterdam
yes_no <- function(flag) ifelse(flag == 1, "yes", "no")
sheet <- with(women, data.frame(
  Patient = pid, Year = year, Age = age, Size = size, Grade = grade, Nodes = nodes,
  ER = ifelse(er >= 10, "pos", "neg"),
  `Days to relapse` = rtime, Relapse = yes_no(recur),
  `Days to death` = dtime, Death = yes_no(death),
  check.names = FALSE
))
write.csv(sheet, "cohort.csv", row.names = FALSE, quote = FALSE)
