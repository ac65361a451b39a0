subdir('unit')
subdir('mount')
subdir('local')
