"""The joint frailty model of relapses and death (Mauguen et al. 2015)."""
