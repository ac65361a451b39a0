subdir('unit')
subdir('mount')
subdir('local')
subdir('fuzz')
